package store

import (
	"sync"

	"github.com/klauspost/compress/s2"
)

// commonHeaders is a compression dictionary of common response headers. It reduces such a header to three bytes. It
// is part of the stored format, and must never change.
var commonHeaders = sync.OnceValue(func() *s2.Dict {
	return s2.MakeDict([]byte(`Accept-Ranges: bytes
Access-Control-Allow-Credentials: true
Access-Control-Allow-Headers: Content-Type, Authorization
Access-Control-Allow-Methods: GET, POST, PUT, DELETE, OPTIONS
Access-Control-Allow-Origin: *
Age: 0
Alt-Svc: h3=":443"; ma=86400
Alt-Svc: h3=":443"; ma=2592000,h3-29=":443"; ma=2592000
Apigw-Requestid: 0
Cache-Control: max-age=0, private, must-revalidate
Cache-Control: public, max-age=0, must-revalidate
Cache-Control: no-store, no-cache, must-revalidate
Cache-Control: no-cache, private
Cf-Cache-Status: DYNAMIC
Cf-Ray: 0
Connection: close
Connection: keep-alive
Content-Length: 0
Content-Length: 2
Content-Security-Policy: default-src 'self'
Content-Type: application/json
Content-Type: application/json; charset=utf-8
Content-Type: text/html; charset=UTF-8
Content-Type: text/html; charset=utf-8
Content-Type: text/plain; charset=utf-8
Cross-Origin-Opener-Policy: same-origin
Etag: W/"
Expires: 0
Keep-Alive: timeout=5
Nel: {"report_to":"cf-nel","success_fraction":0.0,"max_age":604800}
Pragma: no-cache
Referrer-Policy: no-referrer
Referrer-Policy: strict-origin-when-cross-origin
Server: Apache
Server: Google Frontend
Server: Microsoft-IIS/10.0
Server: Vercel
Server: cloudflare
Server: gunicorn
Server: nginx
Server: nginx/1.24.0 (Ubuntu)
Server: uvicorn
Set-Cookie: ***
Strict-Transport-Security: max-age=63072000; includeSubDomains; preload
Strict-Transport-Security: max-age=31536000; includeSubDomains
Vary: Accept-Encoding
Vary: Origin
Via: 1.1 google
X-Amzn-Requestid: 0
X-Amzn-Trace-Id: Root=1-
X-Cache: Miss from cloudfront
X-Cloud-Trace-Context: 0
X-Content-Type-Options: nosniff
X-Frame-Options: DENY
X-Frame-Options: SAMEORIGIN
X-Permitted-Cross-Domain-Policies: none
X-Powered-By: PHP/8.
X-Powered-By: Express
X-Ratelimit-Limit: 0
X-Ratelimit-Remaining: 0
X-Request-Id: 0
X-Runtime: 0.0
X-Xss-Protection: 0
X-Xss-Protection: 1; mode=block
`), nil)
})
