package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	svix "github.com/svix/svix-webhooks/go"
	"github.com/svix/svix-webhooks/go/models"
	"github.com/svix/svix-webhooks/go/utils"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// serveForSvix starts a server whose svix profile makes one attempt, so that a test soon has a failed message.
func serveForSvix(t *testing.T, database testdb.Database) *node {
	return serve(t, database, "--config", writeFile(t, "[profiles.svix]\nretry_schedule = []\n"))
}

func TestSvixsNpmClientWorksUnchanged(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		requireNodePackages(t)
		script := launch(t, exec.CommandContext(t.Context(), "node", "testdata/node/svix.js", serveForSvix(t, database).URL, testbed.OperatorKey))
		expect.Equal(t, script.wait(), 0)
		expect.Contains(t, script.stdout.String(), "passed")
	})
}

// must is for a call that has to work. Its panic ends the test with the call's line.
func must[Result any](result Result, err error) Result {
	if err != nil {
		panic(err)
	}
	return result
}

func TestSvixsGoModuleWorksUnchanged(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto, receiver, ctx := serveForSvix(t, database), testbed.NewReceiver(t), t.Context()
		options := &svix.SvixOptions{ServerUrl: must(url.Parse(arauto.URL))}
		api, since := must(svix.New(testbed.OperatorKey, options)), time.Now().Add(-time.Minute)
		refused := func(status int, err error) {
			t.Helper()
			refusal, ok := errors.AsType[*svix.Error](err)
			expect.Equal(t, ok && refusal.Status() == status, true)
		}
		expect.NoError(t, api.Health.Get(ctx))

		must(api.EventType.Create(ctx, models.EventTypeIn{Name: "old"}, nil))
		must(api.EventType.Update(ctx, "order.paid", models.EventTypeUpdate{Schemas: &map[string]any{"1": map[string]any{"examples": []any{map[string]any{"total": 5}}}}}))
		must(api.EventType.Patch(ctx, "order.paid", models.EventTypePatch{Description: new("Paid")}))
		expect.NoError(t, api.EventType.Delete(ctx, "old", nil))
		expect.Equal(t, must(api.EventType.Get(ctx, "old")).Archived, new(true))
		expect.Equal(t, must(api.EventType.List(ctx, nil)).Data[0].Description, "Paid")

		app := must(api.Application.Create(ctx, models.ApplicationIn{Name: "Acme", Uid: new("acme")}, nil)).Id
		expect.Equal(t, must(api.Application.GetOrCreate(ctx, models.ApplicationIn{Name: "Other", Uid: new("acme")}, nil)).Id, app)
		must(api.Application.Update(ctx, app, models.ApplicationIn{Name: "Acme SA", Uid: new("acme")}))
		must(api.Application.Patch(ctx, "acme", models.ApplicationPatch{Metadata: &map[string]string{"plan": "pro"}}))
		expect.Equal(t, must(api.Application.List(ctx, nil)).Data, []models.ApplicationOut{*must(api.Application.Get(ctx, app))})
		arauto.Get("/v1/orgs/acme").Has("name", "Acme SA", "metadata.plan", "pro")

		endpoint := must(api.Endpoint.Create(ctx, app, models.EndpointIn{Url: receiver.URL + "/old"}, nil)).Id
		must(api.Endpoint.Update(ctx, app, endpoint, models.EndpointUpdate{Url: receiver.URL, FilterTypes: []string{"order.paid"}, Channels: []string{"red"}}))
		expect.Equal(t, len(must(api.Endpoint.Patch(ctx, app, endpoint, models.EndpointPatch{Channels: utils.NewNullableFromPtr[[]string](nil)})).Channels), 0)
		expect.Equal(t, must(api.Endpoint.List(ctx, app, nil)).Data, []models.EndpointOut{*must(api.Endpoint.Get(ctx, app, endpoint))})
		expect.NoError(t, api.Endpoint.UpdateHeaders(ctx, app, endpoint, models.EndpointHeadersIn{Headers: map[string]string{"X-Old": "1"}}))
		expect.NoError(t, api.Endpoint.PatchHeaders(ctx, app, endpoint, models.EndpointHeadersPatchIn{Headers: map[string]string{"X-New": "2"}, DeleteHeaders: []string{"X-Old"}}))
		expect.Equal(t, must(api.Endpoint.GetHeaders(ctx, app, endpoint)).Headers, map[string]string{"X-New": "2"})
		arauto.With("Arauto-Org", "acme").Get("/v1/webhooks/"+endpoint).Has("profile", "svix", "events.*", "order.paid")

		secrets := []string{must(api.Endpoint.GetSecret(ctx, app, endpoint)).Key}
		expect.NoError(t, api.Endpoint.RotateSecret(ctx, app, endpoint, models.EndpointSecretRotateIn{}, nil))
		secrets = append(secrets, must(api.Endpoint.GetSecret(ctx, app, endpoint)).Key)
		arrives := func(id string) *testbed.Request {
			t.Helper()
			request := receiver.Next()
			for _, secret := range secrets {
				expect.NoError(t, must(svix.NewWebhook(secret)).Verify(request.Body, request.Header))
			}
			expect.Equal(t, request.Header.Get("svix-id"), id)
			return request
		}
		settled := func(failed int64) {
			testbed.Eventually(t, "nothing is pending", func() bool {
				stats := must(api.Endpoint.GetStats(ctx, app, endpoint, nil))
				return stats.Fail == failed && stats.Pending+stats.Sending == 0
			})
		}

		receiver.SetStatus(500)
		paid := models.MessageIn{EventType: "order.paid", Payload: map[string]any{"total": 59.9}, EventId: new("1042")}
		message := must(api.Message.Create(ctx, app, paid, nil)).Id
		expect.Equal(t, string(arrives(message).Body), `{"total":59.9}`)
		_, err := api.Message.Create(ctx, app, paid, nil)
		refused(409, err)
		settled(1)
		expect.Equal(t, must(api.Message.List(ctx, app, &svix.MessageListOptions{After: &since})).Data, []models.MessageOut{*must(api.Message.Get(ctx, app, "1042", nil))})
		attempt := must(api.MessageAttempt.ListByMsg(ctx, app, message, nil)).Data[0]
		expect.Equal(t, must(api.MessageAttempt.Get(ctx, app, message, attempt.Id, nil)).ResponseStatusCode, 500)
		expect.Equal(t, must(api.MessageAttempt.ListByEndpoint(ctx, app, endpoint, nil)).Data[0].Id, attempt.Id)
		expect.Equal(t, must(api.MessageAttempt.ListAttemptedMessages(ctx, app, endpoint, nil)).Data[0].Status, models.MESSAGESTATUS_FAIL)
		expect.Equal(t, must(api.MessageAttempt.ListAttemptedDestinations(ctx, app, message, nil)).Data[0].Id, endpoint)
		expect.NoError(t, api.MessageAttempt.ExpungeContent(ctx, app, message, attempt.Id))

		receiver.SetStatus(204)
		finished := func(task string) {
			testbed.Eventually(t, "the task ends", func() bool {
				return must(api.BackgroundTask.Get(ctx, task)).Status == models.BACKGROUNDTASKSTATUS_FINISHED
			})
		}
		finished(must(api.Endpoint.Recover(ctx, app, endpoint, models.RecoverIn{Since: since}, nil)).Id)
		arrives(message)
		settled(0)
		finished(must(api.Endpoint.BulkReplay(ctx, app, endpoint, models.BulkReplayIn{Since: since}, nil)).Id)
		arrives(message)
		settled(0)
		must(api.MessageAttempt.Resend(ctx, app, message, endpoint, nil))
		arrives(message)
		must(api.Endpoint.Patch(ctx, app, endpoint, models.EndpointPatch{Disabled: new(true)}))
		missed := must(api.Message.Create(ctx, app, *svix.NewMessageInRaw("order.paid", "total=5", new("text/plain")), nil)).Id
		must(api.Endpoint.Patch(ctx, app, endpoint, models.EndpointPatch{Disabled: new(false)}))
		finished(must(api.Endpoint.ReplayMissing(ctx, app, endpoint, models.ReplayIn{Since: since}, nil)).Id)
		expect.Equal(t, string(arrives(missed).Body), "total=5")
		arrives(must(api.Endpoint.SendExample(ctx, app, endpoint, models.EventExampleIn{EventType: "order.paid"}, nil)).Id)

		for token, end := range map[string]func(*svix.Svix) error{
			must(api.Authentication.AppPortalAccess(ctx, app, models.AppPortalAccessIn{SessionId: new("ana")}, nil)).Token: func(*svix.Svix) error {
				return api.Authentication.ExpireAll(ctx, app, models.ApplicationTokenExpireIn{SessionIds: []string{"ana"}}, nil)
			},
			must(api.Authentication.DashboardAccess(ctx, app, nil)).Token: func(portal *svix.Svix) error { return portal.Authentication.Logout(ctx, nil) }, //nolint:staticcheck // older code calls it
		} {
			portal := must(svix.New(token, options))
			must(portal.Endpoint.Get(ctx, app, endpoint))
			expect.NoError(t, end(portal))
			_, err = portal.Endpoint.Get(ctx, app, endpoint)
			refused(401, err)
		}

		expect.NoError(t, api.Message.ExpungeContent(ctx, app, message))
		finished(must(api.Message.ExpungeAllContents(ctx, app, nil)).Id)
		expect.Equal(t, must(api.Message.Get(ctx, app, missed, nil)).Payload, map[string]any{"expired": true})
		expect.NoError(t, errors.Join(api.Endpoint.Delete(ctx, app, endpoint), api.Application.Delete(ctx, app)))
		_, err = api.Application.Get(ctx, app)
		refused(404, err)
	})
}

func TestTheGuidesProfileGivesSvixsEndpointsStrictOrder(t *testing.T) {
	t.Parallel()
	config := documented(t, "publishing/svix.md", "Get order") + `retry_schedule = ["50ms"]`
	arauto, receiver := serve(t, testdb.SQLite(t), "--config", writeFile(t, config)), testbed.NewReceiver(t)
	var requests atomic.Int32
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	arauto.Call(201, "POST /api/v1/app", `{"name":"Acme","uid":"acme"}`)
	arauto.Call(201, "POST /api/v1/app/acme/endpoint", `{"url":"`+receiver.URL+`"}`)
	for n := range 3 {
		arauto.Call(202, "POST /api/v1/app/acme/msg", fmt.Sprintf(`{"eventType":"a","payload":{"n":%d}}`, n))
	}
	expect.Equal(t, receiver.Collect(4, "n"), []string{"0", "0", "1", "2"})
}

func TestTheCommandLineKnowsSvixsHeaders(t *testing.T) {
	t.Parallel()
	shown, _ := run(t, 0, "profile", "show", "svix")
	expect.Contains(t, shown, "svix-id: ", "svix-timestamp: ", "svix-signature: v1,")

	arauto, receiver := serve(t, testdb.SQLite(t)), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	launch(t, command(t, "listen", "--server", arauto.URL, "--key", testbed.OperatorKey, "--org", "acme", "--profile", "svix", "--secret", svixSecret, "--forward-to", receiver.URL)).await("(Listening)")
	acme.Publish("a")
	request, headers := receiver.Next(), ""
	for _, name := range []string{"svix-id", "svix-timestamp", "svix-signature"} {
		headers += name + ": " + request.Header.Get(name) + "\r\n"
	}
	verdict, _ := run(t, 0, "verify", "--secret", svixSecret, "--headers", writeFile(t, headers), "--body", writeFile(t, string(request.Body)))
	expect.Equal(t, verdict, "svix-signature: valid\n")
}

func TestTheTypeScriptExampleCompilesAndPublishesOnceThroughAFailure(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	arauto := serve(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	proxy, lost := httputil.NewSingleHostReverseProxy(must(url.Parse(arauto.URL))), atomic.Int32{}
	proxy.ModifyResponse = func(response *http.Response) error { // the event is stored, and the publisher is not told
		if lost.Add(1) == 1 {
			response.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	output := shell(t, `cp ../examples/typescript/*.ts ../examples/typescript/*.json "$DIR"; ln -s "$PWD/testdata/node/node_modules" "$DIR"; cd "$DIR"
		{ npm run types && npm run build; } >&2; SERVER=$FRONT node publish.js`, "DIR="+t.TempDir(), "SERVER="+arauto.URL, "FRONT="+front.URL, "KEY="+testbed.OperatorKey)
	acme.Get("/v1/webhook-events").Has("data.*.id", strings.TrimSpace(output))
	expect.Equal(t, lost.Load(), 2)
}
