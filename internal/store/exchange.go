package store

import (
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// exchangeColumn stores what an attempt keeps of its request and of its answer's headers. It must be scanned after the attempt's start.
//
// A byte of flags is followed by the parts that it names. Times are distances from the start.
type exchangeColumn struct{ *hook.Attempt }

const (
	hasRequest = 1 << iota // the snapshot's id, the checksum, and milliseconds to the signing
	hasDate                // seconds to the answer's Date
	hasHeaders             // the other headers, as lines in an S2 block under commonHeaders
	// inBatch comes before hasHeaders' part: the batch's size, its first attempt, and how many members follow, each
	// as its delivery's distance from the last and its attempt's number.
	inBatch
)

// commonHeaders lets what most servers answer take three bytes a line. It is part of the stored format, and must never change.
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

func (c exchangeColumn) Value() (driver.Value, error) {
	if c.Sent.SnapshotID == 0 {
		return []byte(nil), nil
	}
	stored := append(make([]byte, 0, 32), hasRequest)
	stored = binary.BigEndian.AppendUint64(stored, uint64(c.Sent.SnapshotID))
	stored = binary.BigEndian.AppendUint32(stored, c.Sent.Checksum)
	stored = binary.AppendVarint(stored, c.Sent.SignedAt.UnixMilli()-c.StartedAt.UnixMilli())
	var lines []byte
	for _, name := range c.ResponseHeaders.Names() {
		value := c.ResponseHeaders[name]
		if date, isExact := exactDate(name, value); isExact {
			stored = binary.AppendVarint(stored, date.Unix()-c.StartedAt.Unix())
			stored[0] |= hasDate
		} else {
			lines = append(append(append(append(lines, name...), ": "...), value...), '\n')
		}
	}
	if batch := c.Sent.Batch; batch != nil {
		stored[0] |= inBatch
		last := batch.First.DeliveryID
		for _, number := range []int64{int64(batch.Size), last, int64(batch.First.Attempt), int64(len(batch.Members))} {
			stored = binary.AppendVarint(stored, number)
		}
		for _, member := range batch.Members {
			stored, last = binary.AppendVarint(binary.AppendVarint(stored, member.DeliveryID-last), int64(member.Attempt)), member.DeliveryID
		}
	}
	if lines != nil {
		stored[0] |= hasHeaders
		stored = append(stored, commonHeaders().EncodeBetter(nil, lines)...)
	}
	return stored, nil
}

// exactDate reads a Date header that can be written again just as it came.
func exactDate(name, value string) (time.Time, bool) {
	if name != "Date" {
		return time.Time{}, false
	}
	date, err := time.Parse(http.TimeFormat, value)
	return date, err == nil && date.Format(http.TimeFormat) == value
}

func (c exchangeColumn) Scan(value any) error {
	stored, _ := value.([]byte)
	if len(stored) == 0 {
		return nil
	}
	const fixedBytes = 1 + 8 + 4
	if len(stored) < fixedBytes {
		return errors.New("an attempt's exchange is cut short")
	}
	flags, rest := stored[0], stored[fixedBytes:]
	next := func() int64 {
		number, length := binary.Varint(rest)
		rest = rest[max(0, length):]
		return number
	}
	c.Sent = hook.SentRequest{
		SnapshotID: int64(binary.BigEndian.Uint64(stored[1:])), Checksum: binary.BigEndian.Uint32(stored[9:]),
		SignedAt: time.UnixMilli(c.StartedAt.UnixMilli() + next()).UTC(),
	}
	if c.HTTPStatus() != 0 {
		c.ResponseHeaders = hook.Headers{}
	}
	if flags&hasDate != 0 {
		c.ResponseHeaders = hook.Headers{"Date": time.Unix(c.StartedAt.Unix()+next(), 0).UTC().Format(http.TimeFormat)}
	}
	if flags&inBatch != 0 {
		batch := &hook.SentBatch{Size: int(next()), First: hook.BatchMember{DeliveryID: next(), Attempt: int(next())}}
		for count, last := min(next(), hook.MaxBatchEvents), batch.First.DeliveryID; count > 0; count-- {
			last += next()
			batch.Members = append(batch.Members, hook.BatchMember{DeliveryID: last, Attempt: int(next())})
		}
		c.Sent.Batch = batch
	}
	if flags&hasHeaders == 0 || c.ResponseHeaders == nil {
		return nil
	}
	lines, err := commonHeaders().Decode(nil, rest)
	for line := range strings.Lines(string(lines)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		c.ResponseHeaders[name] = value
	}
	return err
}
