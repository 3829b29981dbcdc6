package profile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// FuzzProfiles checks that a profile which compiles can be sent.
func FuzzProfiles(f *testing.F) {
	builtin, err := filepath.Glob("builtin/*.toml")
	expect.NoError(f, err)
	for _, path := range builtin {
		text, err := os.ReadFile(path)
		expect.NoError(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var spec profile.Spec
		if toml.Unmarshal(text, &spec) != nil {
			t.Skip()
		}
		set, err := profile.Compile(map[string]profile.Spec{"fuzzed": spec})
		if err != nil {
			expect.Error(t, err, "fuzzed")
			return
		}
		header, body := rendered(set["fuzzed"], &profile.Delivery{
			Event:   &hook.Event{ID: "e", Type: "a.b", APIVersion: `é"`, Object: hook.Object{Type: `"`, ID: `é\`}, Data: []byte(`{"a":1}`), CreatedAt: time.Unix(1, 0)},
			Webhook: &hook.Webhook{ID: "w", Payload: hook.Full, Secrets: hook.Secrets{{Text: hook.NewSecretText()}, {Text: hook.NewSecretText()}}},
			SentAt:  time.Unix(2, 0), Attempt: 1,
		})
		if !json.Valid(body) {
			t.Errorf("the body is %q", body)
		}
		for name, values := range header {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
				t.Errorf("a header is %q: %q", name, values)
			}
		}
	})
}
