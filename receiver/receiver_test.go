package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/postgres"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
	"github.com/arauto-webhooks/arauto/signature"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

const secret = "whsec_c2FtcGxlIHNlY3JldCwgbm90IGZvciB1c2Ug"

func openInbox(t *testing.T, database testdb.Database) receiver.Inbox {
	var inbox receiver.Inbox
	var err error
	if database.URL != "" {
		inbox, err = postgres.Open(t.Context(), database.URL)
	} else {
		inbox, err = sqlite.Open(t.Context(), filepath.Join(database.Dir, "inbox.db"))
	}
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, inbox.Close()) })
	return inbox
}

// app is a receiver whose handler notes each event that it takes as its id, with a ~ if it is stale.
type app struct {
	*receiver.Receiver
	t       *testing.T
	inbox   receiver.Inbox
	handled chan string
}

func newApp(t *testing.T, database testdb.Database, options receiver.Options) *app {
	a := &app{t: t, inbox: openInbox(t, database), handled: make(chan string, 1000)}

	testsHandle := options.Handle
	options.Handle = func(ctx context.Context, event *receiver.Event) error {
		if testsHandle != nil {
			if err := testsHandle(ctx, event); err != nil {
				return err
			}
		}
		if event.Stale {
			a.handled <- event.ID + "~"
		} else {
			a.handled <- event.ID
		}
		return nil
	}
	options.Inbox = a.inbox
	options.Secrets = append(options.Secrets, secret)
	options.Log = slog.New(slog.DiscardHandler)

	var err error
	a.Receiver, err = receiver.New(options)
	expect.NoError(t, err)
	return a
}

func (a *app) start() *app {
	var running sync.WaitGroup
	running.Go(func() { a.Run(a.t.Context()) })
	a.t.Cleanup(running.Wait)
	return a
}

func (a *app) post(header http.Header, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(a.t.Context(), http.MethodPost, "/", strings.NewReader(body))
	response := httptest.NewRecorder()
	request.Header = header
	a.ServeHTTP(response, request)
	return response
}

func signed(id, body string, at time.Time) http.Header {
	header := http.Header{}
	_ = signature.SignStandard(header, id, []byte(body), at, secret)
	return header
}

// deliver sends an event of the type "a", unless fields, such as `"sequence":1`, say otherwise.
func (a *app) deliver(status int, id string, fields ...string) *httptest.ResponseRecorder {
	a.t.Helper()
	body := "{" + strings.Join(append([]string{`"id":"` + id + `","type":"a","added_next_year":[1]`}, fields...), ",") + "}"
	response := a.post(signed(id, body, time.Now()), body)
	expect.Equal(a.t, response.Code, status)
	return response
}

func (a *app) expect(want string) {
	a.t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		select {
		case id := <-a.handled:
			got = append(got, id)
		case <-time.After(testbed.WaitTimeout):
			a.t.Fatalf("handled only %v of %s", got, want)
		}
	}
	expect.Equal(a.t, strings.Join(got, " "), want)
}

func TestWhatDoesNotVerifyOrParseGets400AndIsNotStored(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		a := newApp(t, database, receiver.Options{Secrets: []string{"an imported secret!"}})
		const good = `{"id":"e","type":"a"}`
		changed := func(name, value string) http.Header {
			header := signed("e", good, time.Now())
			header.Set(name, value)
			return header
		}
		for _, header := range []http.Header{
			{}, changed("webhook-id", "other"), changed("webhook-timestamp", "soon"), changed("webhook-signature", "v1,"), changed("webhook-signature", "\xff"),
			signed("e", good, time.Now().Add(-6*time.Minute)), signed("e", good, time.Now().Add(6*time.Minute)), signed("e", good+" ", time.Now()),
			{"X-Kb-Signature": {"t=,v1="}}, signed("\xff", good, time.Now()),
		} {
			expect.Equal(t, a.post(header, good).Code, 400)
		}
		for _, body := range []string{"", "null", "[]", "{", `{"id":"e"}`, `{"type":7}`, `{"type":"a\u0000"}`, `{"type":"a","created_at":"then"}`, "{\"type\":\"a\",\"x\":\"\xff\"}"} {
			expect.Equal(t, a.post(signed("e", body, time.Now()), body).Code, 400)
		}
		expect.Equal(t, a.post(http.Header{}, strings.Repeat(" ", 4<<20+1)).Code, 413)

		// Under the other signature the webhook-id header is not signed, so it must not be believed.
		legacy := http.Header{"X-Kb-Signature": {signature.SignTimestamped([]byte(good), time.Now(), "an imported secret!")}, "Webhook-Id": {"forged"}}
		expect.Equal(t, a.post(legacy, good).Code, 204)
		a.deliver(204, "last", `"object":{"type":"\u0000","id":"`+strings.Repeat("x", 10_000)+`"}`)
		a.start().expect("e last")
	})
}

func TestAnInboxThatIsFullOrDownAsksTheSenderToWait(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		a := newApp(t, database, receiver.Options{MaxPending: 2})
		a.deliver(204, "1")
		a.deliver(204, "2")
		expect.Equal(t, a.deliver(503, "3").Header().Get("Retry-After"), "10")
		a.start().expect("1 2")
		a.deliver(204, "3")
		a.expect("3")
		expect.NoError(t, a.inbox.Close())
		a.deliver(503, "4")
	})
}

func TestDuplicatesStaleEventsAndUnknownTypes(t *testing.T) {
	tests := []struct {
		name      string
		skipStale bool
		want      string
	}{
		{name: "stale events are marked", want: "new tie~ old~ elsewhere next end"},
		{name: "stale events are skipped", skipStale: true, want: "new elsewhere next end"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database testdb.Database) {
				a := newApp(t, database, receiver.Options{SkipStale: test.skipStale, Types: []string{"a", "b.*"}}).start()
				about := func(object string, second, sequence int) string {
					return fmt.Sprintf(`"object":{"type":"t","id":%q},"created_at":"2026-01-01T00:00:%02dZ","sequence":%d`, object, second, sequence)
				}
				a.deliver(204, "new", about("x", 5, 10))
				a.deliver(204, "new", about("x", 5, 10))
				a.deliver(204, "tie", about("x", 5, 9))
				a.deliver(204, "old", about("x", 4, 11))
				a.deliver(204, "elsewhere", about("y", 1, 1))
				a.deliver(204, "unknown", about("x", 9, 12), `"type":"bb"`)
				a.deliver(204, "next", about("x", 5, 13), `"type":"b.c"`)
				a.deliver(204, "end")
				a.expect(test.want)
			})
		})
	}
}

func TestAFailingEventBlocksLaterOnesAndIsThenSetAside(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a real retry")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		var fixed, waited atomic.Bool
		a := newApp(t, database, receiver.Options{RetrySchedule: []time.Duration{time.Millisecond, time.Millisecond}, Handle: func(_ context.Context, event *receiver.Event) error {
			switch {
			case event.ID == "flaky" && event.Attempt < 3:
				return errors.New("not yet \x00\xff")
			case event.ID == "flaky" && !waited.Swap(true):
				return receiver.ErrNotNow // on what would be its last try
			case event.ID == "poison" && !fixed.Load():
				panic("a bug")
			}
			return nil
		}})
		for _, id := range []string{"flaky", "poison", "fine"} {
			a.deliver(204, id)
		}
		a.start().expect("flaky fine")
		failed, err := a.Failed(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, fmt.Sprint(len(failed), failed[0].ID, failed[0].Attempts, failed[0].Error[:12]), "1poison3panic: a bug")

		expect.NoError(t, a.inbox.Forget(t.Context(), time.Now().Add(time.Hour)))
		fixed.Store(true)
		expect.Error(t, a.Retry(t.Context(), "flaky"), "set aside")
		expect.NoError(t, a.Retry(t.Context(), "poison"))
		a.deliver(204, "flaky", `"type":"forgotten.so.new"`)
		a.expect("poison flaky")
	})
}

func TestProcessesThatShareAnInboxHandleOneEventAtATime(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		var mu sync.Mutex
		var want, got []string
		options := receiver.Options{Handle: func(_ context.Context, event *receiver.Event) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, event.ID)
			return nil
		}}
		apps := []*app{newApp(t, database, options).start(), newApp(t, database, options).start()}
		for i := range 100 {
			want = append(want, strconv.Itoa(i))
			apps[0].deliver(204, want[i])
			apps[1].deliver(204, want[i])
		}
		testbed.Eventually(t, "all are handled", func() bool { return len(apps[0].handled)+len(apps[1].handled) >= len(want) })
		mu.Lock()
		defer mu.Unlock()
		expect.Equal(t, got, want)
	})
}

func TestReconcilingFillsGapsAndKnowsWhichIsOlderWithinOneSecond(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a real Retry-After")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, testdb.SQLite(t))
		acme := arauto.NewOrg("acme")
		const about = `"object":{"type":"t","id":"x"},"created_at":"2026-01-01T00:00:00Z"`
		publish := func(ids ...string) {
			for _, id := range ids {
				acme.Call(202, "POST /v1/events", `{"id":"`+id+`","type":"a","data":1,`+about+`}`)
			}
		}
		// A proxy in front of the real feed is first busy, and later says that the cursor has expired.
		upstream, err := url.Parse(arauto.URL)
		expect.NoError(t, err)
		proxy := httputil.NewSingleHostReverseProxy(upstream)
		errorStatuses := make(chan int, 1)
		cursors := make(chan bool, 100)
		proxy.Transport = &http.Transport{DisableKeepAlives: true}
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			cursors <- request.URL.Query().Has("cursor")
			if len(errorStatuses) > 0 {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(<-errorStatuses)
				return
			}
			proxy.ServeHTTP(w, request)
		}))
		defer front.Close()
		feed := &receiver.Feed{Server: front.URL, Key: acme.NewKey("admin", "events:read").Key, Types: []string{"a"}, HTTPClient: front.Client()}
		acme.NewWebhook(testbed.NewReceiver(t).URL)

		delivering := newApp(t, database, receiver.Options{}).start()
		reconciling := newApp(t, database, receiver.Options{Feed: feed})
		publish("missed", "delivered", "later")
		acme.Publish("unwanted")
		delivering.deliver(204, "delivered", about, `"sequence":2`)
		delivering.expect("delivered")
		errorStatuses <- http.StatusTooManyRequests
		expect.NoError(t, reconciling.Reconcile(t.Context()))
		delivering.expect("missed~ later")

		publish("fresh")
		delivering.deliver(204, "fresh", about, `"sequence":4`)
		publish("last")
		errorStatuses <- http.StatusGone
		expect.NoError(t, reconciling.Reconcile(t.Context()))
		delivering.expect("fresh last")
		expect.Equal(t, []bool{<-cursors, <-cursors, <-cursors, <-cursors}, []bool{false, false, true, false})

		feed.Key = "wrong"
		expect.Error(t, reconciling.Reconcile(t.Context()), "401", "unknown, revoked or expired")
	})
}

func TestADeliveryWithOnlySvixsHeadersIsTakenWhateverItsBody(t *testing.T) {
	a := newApp(t, testdb.SQLite(t), receiver.Options{Types: []string{"order.*"}}).start()
	for i, body := range []string{`{"total":5}`, `{"type":"other"}`, `{"type":"order.paid","sequence":"none"}`, "<xml/>"} {
		header := http.Header{}
		for name, values := range signed(fmt.Sprint("msg_", i), body, time.Now()) {
			header.Set(strings.Replace(strings.ToLower(name), "webhook", "svix", 1), values[0])
		}
		expect.Equal(t, a.post(header, body+" ").Code, 400)
		expect.Equal(t, a.post(header, body).Code, 204)
	}
	a.expect("msg_0 msg_2 msg_3")
}

func TestABatchIsStoredWholeAndItsEventsAreHandledAsSingleOnesAre(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		a := newApp(t, database, receiver.Options{Types: []string{"a"}})
		batch := func(status int, members ...string) {
			t.Helper()
			var events []string
			for _, member := range members { // an id, a type and a sequence
				events = append(events, fmt.Sprintf(`{"id":"%c","type":"%c","sequence":%c,"body":{"id":"%[1]c","type":"%c","sequence":%c,"object":{"type":"o","id":"1"}}}`, member[0], member[1], member[2]))
			}
			body := `{"events":[` + strings.Join(events, ",") + `]}`
			expect.Equal(t, a.post(signed("bat_1", body, time.Now()), body).Code, status)
		}
		batch(204, "pa2", "qb3", "ra4")
		batch(204, "ra4", "oa1", "sa5")
		batch(400)
		if database.URL != "" {
			database.Exec(t, "ALTER TABLE arauto_inbox ADD CHECK (id <> 'u')")
			batch(503, "ta6", "ua7")
		}
		a.deliver(204, "v")
		a.start().expect("p r o~ s v")
	})
}
