package console_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestListsKeepTheirFiltersAndPageBothWays(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		s := openShop(t, database)
		s.acme.Publish(slices.Repeat([]string{"wanted", "unwanted"}, 60)...)

		for name, list := range map[string]string{"events": acmePages + "/events", "deliveries": s.webhook} {
			t.Run(name, func(t *testing.T) {
				b := signInByLink(t, s.acme, "")
				follow := func(from page, rel string) page {
					return b.expect(200, "GET "+from.find(t, `rel="`+rel+`" href="([^"]+)"`))
				}
				first := b.expect(200, "GET "+list+"?type=wanted&since=2020-01-01T00:00")
				second := follow(first, "next")
				third := follow(second, "next")
				secondAgain := follow(third, "prev")
				firstAgain := follow(secondAgain, "prev")

				var rowCounts []int
				for _, shown := range []page{first, second, third, secondAgain, firstAgain} {
					expect.Lacks(t, shown.text, "unwanted")
					rowCounts = append(rowCounts, strings.Count(shown.text, ">wanted<"))
				}
				expect.Equal(t, rowCounts, []int{25, 25, 10, 25, 25})

				topEvent := func(shown page) string { return shown.find(t, `(evt_\w+)`) }
				expect.Equal(t, topEvent(secondAgain), topEvent(second))
				expect.Equal(t, topEvent(firstAgain), topEvent(first))
				if topEvent(first) == topEvent(second) {
					t.Errorf("the first two pages both start with %s, want different events", topEvent(first))
				}

				expect.Contains(t, b.read(list+"?until=2020-01-01T00:00"), "Nothing matches")
				expect.Contains(t, b.expect(400, "GET "+list+"?until=soon").text, "Give a date")
			})
		}

		t.Run("a page past the end", func(t *testing.T) {
			shown := signInByKey(t, s.arauto.Caller).read("/console/?after=999999")
			expect.Contains(t, shown, "nothing more on this page", `rel="prev"`)
			expect.Lacks(t, shown, "No webhook is failing")
		})
	})
}

func TestAWebhooksActionsSayWhatTheyDid(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		acme.Publish("older", "older")
		webhook := acme.NewWebhook(receiver.URL)
		acme.Publish("a")
		deliveryID := acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1").Field("data.0.id")

		b := signInByLink(t, acme, "")
		webhookPage := acmePages + "/webhooks/" + webhook.ID
		deliveryPage := webhookPage + "/deliveries/" + deliveryID

		// A redelivery says when it will be sent, and says so only once.
		expect.Contains(t, b.expect(200, "POST "+deliveryPage+"/redeliver").text, "keeps it until <time")
		expect.Lacks(t, b.read(deliveryPage), "next in line")

		paused := b.expect(200, "POST "+webhookPage+"/pause")
		expect.Contains(t, paused.text, `href="`+deliveryPage+`">See the delivery that failed`, "HTTP 429")

		// Counting what a recover would queue does not queue it.
		counted := b.read(webhookPage + "/recover?missed=on")
		expect.Contains(t, counted, "would be sent: 2.", "before this webhook existed: 2.")
		acme.Get(webhook.Path).Has("pending_count", "1")
		expect.Contains(t, b.expect(200, "POST "+webhookPage+"/recover?missed=on").text, "put in line: 2.")

		// What an overlap means depends on the profile.
		rotated := b.expect(200, "POST "+webhookPage+"/rotate", "overlap_hours", "1")
		expect.Contains(t, rotated.text, "Has a signature by each secret")
		acme.Call(200, "PATCH "+webhook.Path, `{"profile":"github"}`)
		expect.Contains(t, b.read(webhookPage+"/secret"), "only by the oldest secret that still signs")
	})
}

func TestAFormSentAgainShowsNoReplacedSecret(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, "")
	rotate := func(once string, wantStatus int) {
		t.Helper()
		b.once = once
		b.expect(wantStatus, "POST "+s.webhook+"/rotate", "overlap_hours", "1")
	}

	rotate("first", 200)
	rotate("second", 200)
	rotate("first", 412)
}

func TestPagesMentionATransformationAndAnErasure(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByKey(t, s.arauto.Caller)

	s.acme.Call(200, "PATCH /v1/webhooks/"+path.Base(s.webhook), `{"transform":{"body":"data"}}`)
	expect.Contains(t, b.read(s.webhook), "What the transformation makes")

	b.expect(200, "POST "+s.event+"/erase")
	shown := b.read(s.delivery)
	expect.Contains(t, shown, "The data has been erased")
	expect.Lacks(t, shown, `id="payload"`)
}

func TestADeliveryWithTooManyAttemptsShowsItsNextTryAndNoButton(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	acme := testbed.Start(t, database).NewOrg("acme")
	receiver := testbed.NewReceiver(t)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	webhook := acme.NewWebhook(receiver.URL)
	acme.Publish("a")
	deliveryID := acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1").Field("data.0.id")

	b := signInByLink(t, acme, "")
	webhookPage := acmePages + "/webhooks/" + webhook.ID
	expect.Contains(t, b.read(webhookPage), "Try now")

	database.Query(t, "UPDATE deliveries SET attempts = 1000")
	for _, address := range []string{webhookPage, webhookPage + "/deliveries/" + deliveryID} {
		shown := b.read(address)
		expect.Contains(t, shown, "Next try")
		expect.Lacks(t, shown, "Try now", "Waiting for its turn")
	}
}

func TestARevokeOnAnOldPageLeavesANewerRotationAlone(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByLink(t, s.acme, "")
	rotateAndFindRevoke := func() string {
		b.expect(200, "POST "+s.webhook+"/rotate", "overlap_hours", "1")
		return b.expect(200, "GET "+s.webhook).find(t, `action="([^"]+/revoke[^"]*)"`)
	}

	onOldPage := rotateAndFindRevoke()
	onNewPage := rotateAndFindRevoke()
	b.expect(412, "POST "+onOldPage)
	b.expect(200, "POST "+onNewPage)
}

func TestJobsTheBacklogAndTheAuditLogNameWhatTheyAreAbout(t *testing.T) {
	t.Parallel()
	s := openShop(t, testdb.SQLite(t))
	b := signInByKey(t, s.arauto.Caller)
	webhookID := path.Base(s.webhook)
	address := s.acme.Get("/v1/webhooks/" + webhookID).Field("url")
	s.acme.Call(200, "PUT /v1/hold")
	s.acme.Publish("a")
	job := s.acme.Call(202, "POST /v1/jobs", `{"action":"replay","filter":{"webhook_id":"`+webhookID+`"}}`)

	for _, page := range []string{"/jobs", "/jobs/" + job.Field("id"), "/backlog?by=webhook", "/audit"} {
		_, content, _ := strings.Cut(b.read("/console"+page), "<h1>")
		expect.Contains(t, content, `href="`+s.webhook+`"`, address+"</a>", ">acme</a>")
	}
}
