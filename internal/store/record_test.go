package store

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAnOrdinaryExchangeTakesAtMost150Bytes(t *testing.T) {
	at := time.Date(2026, time.October, 5, 10, 0, 0, 0, time.UTC)
	for server, headers := range map[string]string{
		"Go": "", "Express": `X-Powered-By: Express|Content-Type: application/json; charset=utf-8|Content-Length: 11|Etag: W/"b-Ai2R8hgEarLmHKwesT1qcY913ys"|Connection: keep-alive|Keep-Alive: timeout=5`,
		"nginx": "Server: nginx/1.22.1|Content-Type: text/plain; charset=utf-8|Content-Length: 2|Connection: keep-alive|Vary: Origin|X-Content-Type-Options: nosniff|" +
			"Strict-Transport-Security: max-age=31536000; includeSubDomains|X-Request-Id: 0f8fad5b-d9cb-469f-a165-70867728950e",
		"Cloudflare": `Server: cloudflare|Content-Type: application/json|Content-Length: 15|Cf-Ray: 8d2f1a7b9c3e4f05-GRU|Cf-Cache-Status: DYNAMIC|Alt-Svc: h3=":443"; ma=86400`,
	} {
		made := hook.Attempt{StartedAt: at, StatusCode: 200, Sent: hook.SentRequest{SnapshotID: math.MaxInt64, SignedAt: at.Add(-time.Millisecond), Checksum: 7}}
		made.ResponseHeaders, _ = hook.ParseHeaders(append(strings.Split(headers, "|"), "Date: Mon, 05 Oct 2026 10:00:01 GMT"))
		stored, err := exchangeColumn{&made}.Value()
		read := hook.Attempt{StartedAt: at, StatusCode: 200}
		expect.NoError(t, errors.Join(err, exchangeColumn{&read}.Scan(stored)))
		expect.Equal(t, read, made)
		if size := len(stored.([]byte)); size > 150 {
			t.Errorf("%s: %d bytes", server, size)
		} else {
			t.Logf("%s: %d bytes", server, size)
		}
	}
}

func TestASnapshotStaysUntilItsEventsAreGone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f, later := open(t, database), time.Now().Add(time.Hour)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 2)
		for i, text := range []string{"earlier", "current"} {
			report := f.headReport(webhook)
			report.Snapshot = f.NewSnapshot(webhook.Ref, []byte(text))
			report.Outcome.Attempt.StartedAt, report.Outcome.Attempt.Duration = time.Now().Add(time.Duration(i-1)*time.Hour), time.Duration(1+99*i)*10*time.Millisecond
			_, err := f.Record(t.Context(), report)
			expect.NoError(t, err)
		}
		left := func() (count int) {
			_, err := f.ForgetSnapshots(t.Context(), later)
			expect.NoError(t, cmp.Or(err, f.View(t.Context(), func(tx *Tx) error { return tx.query("SELECT COUNT(*) FROM snapshots", nil, into(&count)) })))
			return count
		}
		expect.Equal(t, left(), 2)
		_, _, err := f.Prune(t.Context(), later, 0)
		expect.NoError(t, err)
		expect.Equal(t, left(), 1)

		// The two attempts were an hour apart, so one histogram has moved to the rollups.
		var total hook.Tally
		hours, err := Read(t.Context(), f.Store, func(tx *Tx) ([]hook.Tally, error) { return tx.Tallies(NoOrg, 0, hook.AtOnce) })
		for _, hour := range hours {
			total.Add(hour)
		}
		expect.NoError(t, err)
		expect.Equal(t, []time.Duration{total.Quantile(0.5).Round(5 * time.Millisecond), total.Quantile(0.99).Round(100 * time.Millisecond)}, []time.Duration{10 * time.Millisecond, time.Second})
	})
}
