package api_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnOrgsRateLimitSpansItsKeysAndBothStyles(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database, func(s *server.Settings) { s.APIRequestsPerMinute = 3 })
		acme := arauto.NewOrg("acme")
		first := acme.NewKey("member", "webhooks:read")
		second := acme.NewKey("member", "webhooks:read")
		for i, response := range []*testbed.Response{
			first.Call(404, "GET /v1/nothing"), second.Call(403, "GET /api/v1/events"), first.Get("/v1/webhooks"),
			first.Call(429, "GET /v1/webhooks").Has("code", "rate_limited"),
			second.Call(429, "GET /api/v1/webhooks").Has("success", "false", "error.code", "rate_limited"),
		} {
			header := response.Header
			reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
			expect.NoError(t, err)
			expect.Equal(t, time.Until(time.Unix(reset, 0)).Round(time.Minute), time.Minute)
			expect.Equal(t, header.Get("X-RateLimit-Limit")+" "+header.Get("X-RateLimit-Remaining"),
				fmt.Sprint(3, max(0, 2-i)))
			expect.Equal(t, header.Get("Retry-After") != "", i > 2)
		}
		expect.Equal(t, acme.Get("/v1/webhooks").Header.Get("X-RateLimit-Limit"), "")
		arauto.NewOrg("other").NewKey("member", "webhooks:read").Get("/v1/webhooks")
		arauto.Call(200, "PATCH /v1/orgs/acme", `{"api_requests_per_minute":100}`)
		expect.Equal(t, first.Get("/v1/webhooks").Header.Get("X-RateLimit-Limit"), "100")
	})
}

func TestBadKeysAreThrottledWithoutLockingGoodOnesOut(t *testing.T) {
	arauto := startServer(t, testdb.SQLite(t))
	unused := arauto.NewOrg("acme").NewKey("member", "webhooks:read")
	for i := range 20 {
		arauto.As(fmt.Sprint("guess", i)).Call(401, "GET /v1/webhooks")
	}
	expect.Equal(t, arauto.As("guess").Call(429, "GET /api/v1/webhooks").Header.Get("Retry-After") != "", true)
	unused.Get("/v1/webhooks")
}
