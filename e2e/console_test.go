package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// ARAUTO_TEST_SCREENSHOTS names a directory to keep a picture of each page in.
func TestTheConsoleInChromium(t *testing.T) {
	t.Parallel()
	requireNodePackages(t)
	browser := expect.Program(t, "chromium", "chromium-browser", "google-chrome")
	arauto := serve(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	walk := exec.CommandContext(t.Context(), "node", "testdata/node/console.js")
	walk.Env = append(os.Environ(), "CHROMIUM="+browser, "SERVER="+arauto.URL, "KEY="+arauto.Key, "SHOTS="+os.Getenv("ARAUTO_TEST_SCREENSHOTS"))
	if output, err := walk.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestTheSnippetsOfEveryProfileVerifyItsRequests(t *testing.T) {
	t.Parallel()
	type sample struct {
		Code    string            `json:"code"`
		Secret  string            `json:"secret"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	profiles, err := profile.Compile(nil)
	expect.NoError(t, err)
	var samples []sample
	for _, chosen := range profiles {
		for _, signing := range []hook.Signing{hook.HMAC, hook.Ed25519} {
			secret, err := signing.NewSecret()
			expect.NoError(t, err)
			event := &hook.Event{ID: "evt_1", Type: "a", Data: []byte(`"é"`)}
			delivery := &profile.Delivery{Event: event, Webhook: &hook.Webhook{Secrets: hook.Secrets{secret}}, SentAt: time.Now()}
			body := chosen.Body(delivery).Bytes()
			header := chosen.Headers(delivery, hook.Body{body}, profile.JSON)
			headers := map[string]string{}
			for name, values := range header {
				headers[strings.ToLower(name)] = values[0]
			}
			for _, snippet := range chosen.Snippets(secret) {
				samples = append(samples, sample{snippet.Code, secret.Shared() + secret.PublicKey(), headers, string(body)})
			}
		}
	}
	input, err := json.Marshal(samples)
	expect.NoError(t, err)
	check := exec.CommandContext(t.Context(), expect.Program(t, "node"), "testdata/node/snippets.js")
	check.Stdin = bytes.NewReader(input)
	output, _ := check.CombinedOutput()
	expect.Equal(t, string(output), strings.Repeat("true false\n", max(len(samples), len(profiles))))
}
