package api_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/signature"
)

func verifyStandard(t *testing.T, secret string, request *testbed.Request) error {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	expect.NoError(t, err)
	return verifier.Verify(request.Body, request.Header)
}

func TestADeliveryHasTheSursaFormat(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL+"/a%2Fb?x=%20&y", `"next_sequence":1042`)
		expect.Equal(t,
			regexp.MustCompile(`^whk_[0-9a-f]{32} whsec_[A-Za-z0-9]{48}$`).MatchString(webhook.ID+" "+webhook.Secret),
			true)
		const event = `{"type":"card.verified","created_at":"2026-10-05T07:00:00.5-03:00","api_version":"1.60.0","object":{"type":"card","id":"c1"},"data":{"card":{"id":"c1"}}}`
		id := acme.Call(202, "POST /v1/events", event).Field("id")

		got := receiver.Next()
		body := `{"id":"` + id + `","type":"card.verified","created_at":"2026-10-05T10:00:00Z","org_id":1,"api_version":"1.60.0","sequence":1042,` +
			`"object":{"type":"card","id":"c1"},"payload":"full","data":{"card":{"id":"c1"}},"test":false}`
		expect.Equal(t, got.Method+" "+got.URI+" "+string(got.Body), "POST /a%2Fb?x=%20&y "+body)
		log := acme.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").
			Has("data.0.event_id", id, "data.0.sequence", "1042", "data.0.next_attempt_at", "null",
				"data.0.attempts.*.status_code", "204", "data.0.payload", "-")
		for name, want := range map[string]string{
			"Content-Type":    "application/json",
			"webhook-id":      id,
			"X-KB-Event-Id":   id,
			"X-KB-Event":      "card.verified",
			"X-KB-Delivery":   log.Field("data.0.id"),
			"X-KB-Attempt":    "1",
			"X-KB-Sequence":   "1042",
			"Idempotency-Key": "",
			"Accept-Encoding": "",
		} {
			expect.Equal(t, name+": "+got.Header.Get(name), name+": "+want)
		}
		expect.Contains(t, got.Header.Get("User-Agent"), "Arauto/")
		expect.NoError(t, verifyStandard(t, webhook.Secret, got))
		got.Body[10] ^= 1
		expect.Error(t, verifyStandard(t, webhook.Secret, got))

		one := webhook.Path + "/deliveries/" + log.Field("data.0.id")
		acme.Get(one).Has("payload", body)
		acme.NewKey("member", "webhooks:read").Get(one).Has("payload", "")

		acme.Call(200, "PATCH "+webhook.Path, `{"payload":"thin","events":["card.*"]}`)
		acme.Publish("cardboard.cut", "card.note.added")
		thin := receiver.Next()
		expect.Contains(t, string(thin.Body), `"sequence":1043,"object":null,"payload":"thin","test":false}`)
	})
}

func TestRotation(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		secrets := []string{webhook.Secret}
		rotate := func(body string) *testbed.Response {
			response := acme.Call(200, "POST "+webhook.Path+"/rotate-secret", body)
			secrets = append(secrets, response.Field("secret"))
			return response
		}
		signing := func(want ...int) {
			t.Helper()
			acme.Publish("a")
			got := receiver.Next()
			for i, secret := range secrets {
				expect.Equal(t, verifyStandard(t, secret, got) == nil, slices.Contains(want, i))
			}
			expect.Equal(t, strings.Count(got.Header.Get("X-KB-Signature"), ",v1="), len(want))
		}

		expires, err := time.Parse(time.RFC3339, rotate("").Field("previous_secret_expires_at"))
		expect.NoError(t, err)
		expect.Equal(t, time.Until(expires).Round(time.Hour), 24*time.Hour)
		signing(0, 1)
		for range 4 {
			rotate(`{"overlap_hours":168}`)
		}
		acme.Call(409, "POST "+webhook.Path+"/rotate-secret").Has("code", "too_many_secrets")
		acme.Call(422, "POST "+webhook.Path+"/rotate-secret", `{"overlap_hours":169}`).Has("field", "overlap_hours")
		signing(0, 1, 2, 3, 4, 5)
		acme.Call(200, "POST "+webhook.Path+"/revoke-previous-secret").
			Has("previous_secret_expires_at", "null", "secret", "")
		signing(5)
		rotate("")
		rotate(`{"overlap_hours":0}`).Has("previous_secret_expires_at", "null")
		signing(7)
	})
}

func TestASecretThatIsNotBase64GetsOnlyTheProfilesOwnSignature(t *testing.T) {
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	receiver := testbed.NewReceiver(t)
	webhook := acme.NewWebhook(receiver.URL, `"secret":"correct horse battery!"`)
	acme.Publish("a")
	got := receiver.Next()
	expect.Equal(t, got.Header.Get("webhook-signature"), "")
	expect.NoError(t, signature.VerifyTimestamped(got.Header.Get("X-KB-Signature"), got.Body, time.Now(), webhook.Secret))
}

func TestATestSendChangesNothingAndIsLimited(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		before := acme.Call(200, "POST "+webhook.Path+"/pause").Has("status", "paused", "status_reason", "manual")

		acme.Call(200, "POST "+webhook.Path+"/test").Has("success", "true", "status_code", "204", "error", "null")
		got := receiver.Next()
		expect.Equal(t, got.Field("type")+" "+got.Field("test")+" "+got.Field("sequence"), "webhook.test true 0")
		expect.NoError(t, verifyStandard(t, webhook.Secret, got))
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bye", http.StatusGone) })
		for range 9 {
			acme.Call(200, "POST "+webhook.Path+"/test").
				Has("success", "false", "status_code", "410", "response_body", "bye\n")
		}
		expect.Equal(t, acme.Call(429, "POST "+webhook.Path+"/test").Header.Get("Retry-After") != "", true)
		expect.Equal(t, acme.Get(webhook.Path).Body, before.Body)
		acme.Get("/v1/webhook-events").Has("data", "[]")
	})
}

func TestCredentialsInAURLAreSentButNeverShown(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		receiver.SetStatus(500)
		webhook := acme.NewWebhook(strings.Replace(receiver.URL, "//", "//ana:hunter%402@", 1))
		masked := acme.Get(webhook.Path).Has("url", strings.Replace(receiver.URL, "//", "//***@", 1)).Field("url")
		shown := acme.Call(200, "PATCH "+webhook.Path, `{"url":"`+masked+`"}`).Body
		acme.Call(202, "POST /v1/events", `{"type":"a","data":"a private payload"}`)
		expect.Equal(t, receiver.Next().Header.Get("Authorization"),
			"Basic "+base64.StdEncoding.EncodeToString([]byte("ana:hunter@2")))

		shown += acme.Await(webhook.Path+"/deliveries", "data.0.attempts.#", "1").Body
		receiver.Close()
		shown += acme.Call(200, "POST "+webhook.Path+"/test").Has("status_code", "null").Body
		shown += acme.Call(422, "PATCH "+webhook.Path, `{"url":"http://ana:hunter%402@[::1]/"}`).Body
		shown += acme.Call(422, "PATCH "+webhook.Path, `{"url":"http://ana:hunter%zz@host/"}`).Body
		arauto.Stop()
		expect.Lacks(t, shown+arauto.Logs.String(), "hunter", webhook.Secret, arauto.Key, "a private payload")
	})
}

func TestAnOddResponseIsRecordedAndListed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		for response, want := range map[string]string{
			"\x1f\x8b\x08\x00":              "\x1f\ufffd\x08\x00",
			"a\x00b\xff":                    "a\x00b\ufffd",
			"x" + strings.Repeat("é", 3000): "x" + strings.Repeat("é", 2047) + "\ufffd",
		} {
			receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Encoding", "gzip")
				_, _ = io.WriteString(w, response)
			})
			acme.Await(webhook.Path+"/deliveries?event_id="+acme.Publish("a"), "data.*.status", "succeeded").
				Has("data.0.attempts.0.status_code", "200", "data.0.attempts.0.response_body", want)
		}
	})
}

func TestAFailingWebhookIsPausedAndThenResumedInOrder(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database, testbed.RetryAfter("sursa", "1ms", "1ms", "1ms"))
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		receiver.SetStatus(500)
		webhook := acme.NewWebhook(receiver.URL)
		arauto.NewOrg("healthy").NewWebhook(receiver.URL)
		acme.Publish("a", "b", "c", "d")

		acme.Await(webhook.Path, "status", "paused").
			Has("status_reason", "consecutive_failures", "pending_count", "2",
				"last_error", "HTTP 500 Internal Server Error", "last_success_at", "null")
		expect.Equal(t, strings.Join(receiver.Collect(10, "type"), ""), "aaaabbbbcc")
		arauto.Get("/v1/webhooks").Has("data.#", "2")
		arauto.Get("/v1/webhooks?failing=true").Has("data.*.id", webhook.ID)
		arauto.Get("/v1/webhooks?status=enabled&failing=false").Has("data.*.org_id", "2")
		exhausted := acme.Get(webhook.Path+"/deliveries?status=exhausted").
			Has("data.*.event_type", "b a", "data.0.attempts.*.number", "1 2 3 4")
		acme.Call(409, "POST "+webhook.Path+"/deliveries/"+exhausted.Field("data.0.id")+"/redeliver").
			Has("code", "webhook_stopped")
		acme.Call(409, "PATCH "+webhook.Path, `{"ordering":"none"}`).Has("code", "deliveries_pending")

		acme.Publish("e")
		receiver.SetStatus(200)
		acme.Call(200, "POST "+webhook.Path+"/resume", `{"recover":true}`).
			Has("status", "enabled", "status_reason", "null")
		expect.Equal(t, strings.Join(receiver.Collect(5, "sequence"), ""), "12345")
		acme.Await(webhook.Path, "pending_count", "0").Has("last_error", "null", "oldest_pending_at", "null")
		page := acme.Get(webhook.Path+"/deliveries?status=succeeded&limit=3").Has("data.*.sequence", "5 4 3")
		acme.Get(webhook.Path+"/deliveries?cursor="+page.Field("next_cursor")).Has("data.*.sequence", "2 1")
	})
}

func TestGoneDisablesAndRecoverFillsTheGap(t *testing.T) {
	for _, ordering := range []string{"strict", "per_object"} {
		t.Run(ordering, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database testdb.Database) {
				acme := startServer(t, database, testbed.RetryAfter("sursa")).NewOrg("acme")
				receiver := testbed.NewReceiver(t)
				webhook := acme.NewWebhook(receiver.URL, `"events":["on.*"],"ordering":"`+ordering+`"`)
				receiver.SetStatus(500)
				acme.Publish("on.exhausted")
				receiver.Next()
				receiver.SetStatus(410)
				acme.Publish("on.kept")
				receiver.Next()
				acme.Await(webhook.Path, "status", "disabled").Has("status_reason", "gone")
				acme.Publish("on.missed", "off.topic")
				acme.Get(webhook.Path).Has("pending_count", "1")

				recovering := "POST " + webhook.Path + "/recover"
				acme.Call(422, recovering, `{}`).Has("field", "since")
				acme.Call(202, recovering,
					`{"since":"2000-01-01T00:00:00Z","until":"2001-01-01T00:00:00Z","include_missed":true}`).
					Has("recovered", "0", "missed", "0")
				acme.Call(202, recovering, `{"since":"2000-01-01T00:00:00Z","include_missed":true}`).
					Has("recovered", "1", "missed", "1", "has_more", "false")
				acme.Call(202, recovering, `{"since":"2000-01-01T00:00:00Z","include_missed":true}`).
					Has("recovered", "0", "missed", "0")
				receiver.SetStatus(200)
				acme.Call(200, "POST "+webhook.Path+"/resume")
				expect.Equal(t, receiver.Collect(3, "type"), []string{"on.exhausted", "on.kept", "on.missed"})
			})
		})
	}
}

func TestRedeliver(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		acme.Publish("done")
		receiver.Next()
		receiver.SetStatus(500)
		acme.Publish("head", "behind")
		receiver.Next()
		ids := strings.Fields(acme.Await(webhook.Path+"/deliveries", "data.*.attempts.#", "0 1 1").Field("data.*.id"))
		behind := webhook.Path + "/deliveries/" + ids[0]
		head := webhook.Path + "/deliveries/" + ids[1]
		done := webhook.Path + "/deliveries/" + ids[2]

		acme.Call(409, "POST "+behind+"/redeliver").Has("code", "behind_lane_head")
		acme.Call(202, "POST "+done+"/redeliver")
		again := receiver.Next()
		expect.Equal(t,
			[]string{again.Header.Get("X-KB-Delivery"), again.Field("sequence"), again.Header.Get("X-KB-Attempt")},
			[]string{ids[2], "1", "2"})
		acme.Await(done, "attempts.*.status_code", "204 500").
			Has("status", "succeeded", "attempts.*.manual", "false true")

		receiver.SetStatus(200)
		acme.Call(202, "POST "+head+"/redeliver")
		expect.Equal(t, receiver.Collect(2, "type"), []string{"head", "behind"})
	})
}

func TestAnAbandonedWebhooksDeliveriesAreCancelledAndCanBeRecovered(t *testing.T) {
	skipIfShort(t)
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database, func(s *server.Settings) { s.AbandonAfter = 2 * time.Second }).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		webhook := acme.NewWebhook(receiver.URL)
		acme.Call(200, "POST "+webhook.Path+"/pause")
		acme.Publish("a", "b")
		acme.Await(webhook.Path, "status_reason", "abandoned").Has("status", "disabled", "pending_count", "0")
		log := acme.Get(webhook.Path+"/deliveries").Has("data.*.status", "cancelled cancelled")
		acme.Get(webhook.Path+"/deliveries/"+log.Field("data.0.id")).Has("cancellation.cause", "abandoned")

		acme.Call(200, "POST "+webhook.Path+"/resume")
		acme.Call(202, "POST "+webhook.Path+"/recover", `{"since":"2000-01-01T00:00:00Z"}`).Has("recovered", "2")
		expect.Equal(t, receiver.Collect(2, "type"), []string{"a", "b"})
	})
}

func TestACleanStopRecordsTheAttemptInFlight(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(receiver.URL)
		release := make(chan struct{})
		receiver.Handle(func(http.ResponseWriter, *http.Request) { <-release })
		acme.Publish("in.flight", "waiting")
		receiver.Next()

		go arauto.Stop()
		testbed.Eventually(t, "the server stops listening", func() bool {
			_, err := arauto.Try("GET /healthz", "")
			return err != nil
		})
		close(release)
		arauto.Stop()

		restarted := acme.At(startServer(t, database).URL)
		expect.Equal(t, receiver.Next().Field("type"), "waiting")
		restarted.Await(webhook.Path+"/deliveries", "data.*.status", "succeeded succeeded").
			Has("data.*.attempts.#", "1 1")
	})
}
