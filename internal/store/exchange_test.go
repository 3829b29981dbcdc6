package store

import (
	"math"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAnOrdinaryExchangeTakesAtMost150Bytes(t *testing.T) {
	headersByServer := map[string][]string{
		"Go": nil,
		"Express": {
			"X-Powered-By: Express", "Content-Type: application/json; charset=utf-8", "Content-Length: 11",
			`Etag: W/"b-Ai2R8hgEarLmHKwesT1qcY913ys"`, "Connection: keep-alive", "Keep-Alive: timeout=5",
		},
		"nginx": {
			"Server: nginx/1.22.1", "Content-Type: text/plain; charset=utf-8", "Content-Length: 2",
			"Connection: keep-alive", "Vary: Origin", "X-Content-Type-Options: nosniff",
			"Strict-Transport-Security: max-age=31536000; includeSubDomains",
			"X-Request-Id: 0f8fad5b-d9cb-469f-a165-70867728950e",
		},
		"Cloudflare": {
			"Server: cloudflare", "Content-Type: application/json", "Content-Length: 15",
			"Cf-Ray: 8d2f1a7b9c3e4f05-GRU", "Cf-Cache-Status: DYNAMIC", `Alt-Svc: h3=":443"; ma=86400`,
		},
	}
	at := time.Date(2026, time.October, 5, 10, 0, 0, 0, time.UTC)

	for server, lines := range headersByServer {
		t.Run(server, func(t *testing.T) {
			headers, err := hook.ParseHeaders(append(lines, "Date: Mon, 05 Oct 2026 10:00:01 GMT"))
			expect.NoError(t, err)
			made := hook.Attempt{StartedAt: at, StatusCode: 200, ResponseHeaders: headers}
			made.Sent = hook.SentRequest{SnapshotID: math.MaxInt64, SignedAt: at.Add(-time.Millisecond), Checksum: 7}

			stored := exchangeField{&made}.encode()
			read := hook.Attempt{StartedAt: at, StatusCode: 200}
			expect.NoError(t, exchangeField{&read}.Scan(stored))
			packedHeaders := packHeaders(headers)
			expect.NoError(t, unpackHeaders(&read, packedHeaders))
			expect.Equal(t, read, made)
			if size := len(stored) + len(packedHeaders); size > 150 {
				t.Errorf("it takes %d bytes before encryption, want at most 150", size)
			}
		})
	}
}
