package api_test

import (
	"net/http"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAJobWithACountTokenDoesOnlyWhatWasCounted(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		acme := arauto.NewOrg("acme")
		webhook := acme.NewWebhook(testbed.NewReceiver(t).URL)
		arauto.Call(200, "PUT /v1/hold")

		count := func(caller *testbed.Caller, job, matched string) string {
			dryRun := caller.Call(200, "POST /v1/jobs", `{"dry_run":true,`+job+`}`)
			return dryRun.Has("matched", matched).Field("count_token")
		}
		run := func(caller *testbed.Caller, job, token, done string) {
			id := caller.Call(202, "POST /v1/jobs", `{"count_token":"`+token+`",`+job+`}`).Field("id")
			caller.Await("/v1/jobs/"+id, "status", "finished").Has("done", done)
		}

		for _, test := range []struct {
			name, eventType, job string
			caller               *testbed.Caller
		}{
			{"a cancel", "a", `"action":"cancel","filter":{"type":"a"}`, acme},
			{"a cancel in all orgs", "b", `"action":"cancel","filter":{"type":"b"},"all_orgs":true`, arauto.Caller},
			{"an erasure", "c", `"action":"erase","filter":{"type":"c"}`, acme},
		} {
			t.Log(test.name)
			acme.Publish(test.eventType, test.eventType)
			token := count(test.caller, test.job, "2")
			acme.Publish(test.eventType, test.eventType, test.eventType)
			run(test.caller, test.job, token, "2")
			acme.Get(webhook.Path+"/deliveries?status=pending&type="+test.eventType).Has("data.#", "3")
		}

		t.Log("a replay leaves alone the deliveries that ended after the count")
		const replay = `"action":"replay","filter":{"type":"a","status":"cancelled"}`
		token := count(acme, replay, "2")
		run(acme, `"action":"cancel","filter":{"type":"a"}`, "", "3")
		run(acme, replay, token, "2")

		for _, invalid := range []string{"x", "1", "1.2.3", "-1.5", "1.0", "9223372036854775807.1"} {
			acme.Call(422, "POST /v1/jobs", `{"count_token":"`+invalid+`",`+replay+`}`)
		}
	})
}

func TestAPendingDeliverySaysWhatItWaitsFor(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database, testbed.RetryAfter("sursa", "1h")).NewOrg("acme")
		receiver := testbed.NewReceiver(t)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		webhook := acme.NewWebhook(receiver.URL)
		acme.Publish("first", "second")
		log := acme.Await(webhook.Path+"/deliveries", "data.1.attempts.#", "1")
		head := webhook.Path + "/deliveries/" + log.Field("data.1.id")
		next := webhook.Path + "/deliveries/" + log.Field("data.0.id")
		retryAt := log.Field("data.1.next_attempt_at")

		acme.Get(head).Has("waiting_for.0.reason", "retry_delay", "waiting_for.0.until", retryAt,
			"waiting_for.1.reason", "retry_after")
		acme.Get(next).Has("waiting_for.0.reason", "behind", "waiting_for.0.delivery_id", log.Field("data.1.id"),
			"waiting_for.0.sequence", "1", "waiting_for.0.until", retryAt)

		acme.Call(200, "PUT /v1/hold")
		acme.Call(200, "POST "+webhook.Path+"/pause")
		acme.Get(head).Has("waiting_for", `[{"reason":"paused"},{"reason":"held"}]`)
	})
}

func TestACancelledDeliverySaysWhoCancelledIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database)
		acme := arauto.NewOrg("acme")
		admin := acme.NewKey("admin", "webhooks:manage")
		webhook := acme.NewWebhook(testbed.NewReceiver(t).URL)
		acme.Call(200, "PUT /v1/hold")

		publish := func(eventType string) (eventID, path string) {
			eventID = acme.Publish(eventType)
			return eventID, webhook.Path + "/deliveries/" + acme.Get(webhook.Path+"/deliveries").Field("data.0.id")
		}
		runJob := func(caller *testbed.Caller, fields string) string {
			id := caller.Call(202, "POST /v1/jobs", `{"action":"cancel",`+fields+`}`).Field("id")
			caller.Await("/v1/jobs/"+id, "status", "finished")
			return id
		}

		_, path := publish("by.id")
		admin.Call(200, "POST "+path+"/cancel")
		keyID := acme.Get("/v1/keys").Field("data.0.id")
		admin.Get(path).Has("cancellation.cause", "request", "cancellation.by.id", keyID)

		_, path = publish("in.org")
		jobID := runJob(admin, `"filter":{"type":"in.org"}`)
		admin.Get(path).Has("cancellation.cause", "job", "cancellation.job_id", jobID, "cancellation.by.id", keyID)

		_, path = publish("in.all")
		jobID = runJob(arauto.Caller, `"filter":{"type":"in.all"},"all_orgs":true`)
		acme.Get(path).Has("cancellation.job_id", jobID, "cancellation.by.type", "operator_key")
		seenByOrg := admin.Get(path).Has("cancellation.cause", "job", "cancellation.by.type", "operator_key")
		expect.Lacks(t, seenByOrg.Field("cancellation"), "job_id", acme.Get(path).Field("cancellation.by.id"))

		eventID, path := publish("erased")
		admin.Call(204, "DELETE /v1/events/"+eventID+"/data")
		admin.Get(path).Has("cancellation", `{"cause":"erasure"}`)
	})
}

func TestATraceGivesTheURLThatWasUsedAndAChannelMismatch(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database).NewOrg("acme")
		address := testbed.NewReceiver(t).URL
		webhook := acme.NewWebhook(address + "/old?token=one&keep=1")
		acme.NewWebhook(address, `"channels":["eu"]`)
		trace := "/v1/events/" + acme.Publish("a")
		acme.Await(trace, "deliveries.0.status", "succeeded")
		acme.Call(200, "PATCH "+webhook.Path, `{"url":"`+address+`/new?token=two&keep=1"}`)

		acme.Get(trace).Has("deliveries.0.url", address+"/old?token=one&keep=1",
			"not_sent.0.reason", "not_subscribed", "not_sent.0.other_channel", "true")
		acme.NewKey("admin", "webhooks:read", "events:read").Get(trace).Has("deliveries.0.url", address+"/***")
		expect.Lacks(t, acme.NewKey("admin", "events:read").Get(trace).Body, address)

		acme.Get("/v1/filter-preview?filter=true&channels=eu").Has("data.0.matches", "false", "data.0.other_channel", "true")
		acme.Get("/v1/filter-preview?filter=true").Has("data.0.matches", "true")

		audit := acme.Get("/v1/audit?action=webhook.update").Has("data.0.changes.url_parameters_changed.to", `["token"]`)
		expect.Lacks(t, audit.Body, "=one", "=two")
	})
}

func TestAnAttemptKeepsTheKindOfItsErrorAndARotationWarnsOfAHeaderThatEnds(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := testbed.Start(t, database).NewOrg("acme")
		webhook := acme.NewWebhook(testbed.NewReceiver(t).URL, `"transform":{"body":"{'a': data.x.y}"}`)
		acme.Publish("a")
		acme.Await(webhook.Path+"/deliveries", "data.0.attempts.0.error_kind", "transform")

		expect.Lacks(t, acme.Call(200, "POST "+webhook.Path+"/rotate-secret").Body, "warning")
		rotation := acme.Call(200, "POST "+webhook.Path+"/rotate-secret", `{"signing":"ed25519"}`)
		expect.Contains(t, rotation.Field("warning"), "cannot sign X-KB-Signature")
	})
}
