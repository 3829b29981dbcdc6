package api_test

import (
	"bytes"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestErasureRemovesThePayloadAndFreesTheLane(t *testing.T) {
	const personal = "Maria-da-Silva"
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database, testbed.RetryAfter("sursa", "1h"),
			func(s *server.Settings) { s.AbandonAfter = 5 * time.Second })
		acme := arauto.NewOrg("acme")
		var webhooks []testbed.Webhook
		failing := testbed.NewReceiver(t)
		slow := testbed.NewReceiver(t)
		release := make(chan struct{})
		echo := func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("webhook-id") == "first" {
				http.Error(w, "cannot take "+personal, http.StatusInternalServerError)
			}
		}
		failing.Handle(echo)
		slow.Handle(func(w http.ResponseWriter, request *http.Request) {
			<-release
			echo(w, request)
		})
		for _, ordering := range []string{"strict", "per_object"} {
			webhooks = append(webhooks, acme.NewWebhook(failing.URL, `"ordering":"`+ordering+`"`))
		}
		webhooks = append(webhooks, acme.NewWebhook(slow.URL))
		first := `{"type":"a","id":"first","object":{"type":"order","id":"1"},"data":"` + strings.Repeat(personal+" ",
			1000) + `"}`
		acme.Call(202, "POST /v1/events", first)
		publishData(acme, "2")
		slow.Next()
		for _, webhook := range webhooks[:2] {
			acme.Await(webhook.Path+"/deliveries", "data.1.attempts.#", "1")
		}

		ciphertexts := database.Query(t, `SELECT stored_data FROM events WHERE id = 'first'
			UNION ALL SELECT response_body FROM attempts WHERE status_code = 500`)
		expect.Equal(t, len(ciphertexts), 3)
		acme.Call(204, "DELETE /v1/events/first/data")
		close(release)
		for _, webhook := range webhooks {
			log := acme.Await(webhook.Path+"/deliveries", "data.*.status", "succeeded cancelled").
				Has("data.1.attempts.*.status_code", "500")
			delivery := webhook.Path + "/deliveries/" + log.Field("data.1.id")
			expect.Lacks(t, log.Body+acme.Get(delivery).Body, personal)
			acme.Call(409, "POST "+delivery+"/redeliver").Has("code", "event_erased")
			acme.Call(202, "POST "+webhook.Path+"/recover", `{"since":"2020-01-01T00:00:00Z"}`).Has("recovered", "0")
			acme.Get(webhook.Path).Has("pending_count", "0")
		}
		late := acme.NewWebhook(failing.URL)
		acme.Call(202, "POST "+late.Path+"/recover", `{"since":"2020-01-01T00:00:00Z","include_missed":true}`).
			Has("missed", "1")
		acme.Call(409, "POST /api/v1/events/first/redeliver", `{"webhookId":"`+late.ID+`"}`)
		acme.Call(202, "POST /v1/events", first).Has("erased", "true") // A late retry does not bring the data back.
		acme.Call(202, "POST /v1/events", strings.Replace(first, personal, "other data", 1)).Has("erased", "true")
		acme.Get("/v1/webhook-events").Has("data.*.data", "null 2", "data.*.erased", "true -")

		if database.Dir != "" {
			for _, ciphertext := range ciphertexts {
				testbed.Eventually(t, "the files hold it no more", func() bool { return !isOnDisk(t, database, ciphertext[:31]) })
			}
		}
	})
}

func TestAnAlertKeepsNoEchoThatErasureCouldNotFind(t *testing.T) {
	const personal = "Maria-da-Silva"
	database := testdb.SQLite(t)
	receiver := testbed.NewReceiver(t)
	acme := startServer(t, database, func(s *server.Settings) { s.AbandonAfter = time.Second }).NewOrg("acme")
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, personal, http.StatusGone) })
	webhook := acme.NewWebhook(receiver.URL)
	id := acme.Publish("a")
	acme.Await(webhook.Path, "status", "disabled")
	expect.Lacks(t, acme.Await("/v1/alerts", "data.0.type", "webhook.disabled").Body, personal)
	response := database.Query(t, "SELECT response_body FROM attempts")[0]
	expect.Equal(t, isOnDisk(t, database, response), true)
	acme.Call(204, "DELETE "+webhook.Path)
	acme.Call(204, "DELETE /v1/events/"+id+"/data")
	testbed.Eventually(t, "the files hold it no more", func() bool { return !isOnDisk(t, database, response) })
}

// isOnDisk has another process read the files, because closing one drops this process's locks on it.
func isOnDisk(t *testing.T, database testdb.Database, text string) bool {
	content, err := exec.CommandContext(t.Context(), expect.Program(t, "sh"), "-c", `cat "$0"/*`, database.Dir).Output()
	expect.NoError(t, err)
	return bytes.Contains(content, []byte(text))
}
