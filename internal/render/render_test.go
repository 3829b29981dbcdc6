package render_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func builtin(t *testing.T, name string) *profile.Profile {
	t.Helper()
	profiles, err := profile.Compile(nil)
	expect.NoError(t, err)
	return profiles[name]
}

// deliveries returns a delivery of each of the data, all to one webhook.
func deliveries(webhook *hook.Webhook, data ...string) []profile.Delivery {
	webhook.Secrets = hook.Secrets{{Text: "whsec_c2VjcmV0IGZvciB0ZXN0cw=="}}
	all := make([]profile.Delivery, len(data))
	for i, text := range data {
		all[i] = *profile.Sample("")
		all[i].Webhook = webhook
		all[i].Sequence = int64(i + 1)
		all[i].Event.ID = "e"
		all[i].Event.Data = []byte(text)
	}
	return all
}

func TestTheBodyOfABatch(t *testing.T) {
	const first, second = `{"id":"e","type":"order.paid","sequence":1,"body":`, `{"id":"e","type":"order.paid","sequence":2,"body":`
	large := `"` + strings.Repeat("x", 20_000) + `"`

	for _, c := range []struct {
		name    string
		webhook hook.Webhook
		data    []string
		want    string
	}{
		{
			name: "one object",
			data: []string{"1", "2"},
			want: `{"events":[` + first + `1},` + second + `2}]}`,
		},
		{
			name:    "lines",
			webhook: hook.Webhook{BatchesAsLines: true},
			data:    []string{"1", "2"},
			want:    first + "1}\n" + second + "2}\n",
		},
		{
			name: "data that is too large to copy",
			data: []string{large, large},
			want: `{"events":[` + first + large + `},` + second + large + `}]}`,
		},
		{
			name:    "a transformation to text",
			webhook: hook.Webhook{Transform: hook.Transform{Body: `"n=" + string(data)`, ContentType: "text/plain"}},
			data:    []string{"1"},
			want:    `{"events":[` + first + `"n=1"}]}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.webhook.Batch = hook.Batch{MaxEvents: 10}
			message, parts, err := render.Message(builtin(t, "github"), deliveries(&c.webhook, c.data...)...)
			expect.NoError(t, err)
			expect.Equal(t, string(message.Body.Bytes()), c.want)

			estimate := 0
			for _, part := range parts {
				estimate += part.SizeInBatch()
			}
			if estimate < len(c.want) {
				t.Errorf("the parts' sizes add up to %d, want at least the body's %d bytes", estimate, len(c.want))
			}
		})
	}
}

func TestASnapshotGivesTheRequestThatWasSentOrNone(t *testing.T) {
	format := builtin(t, "standard")
	webhook := &hook.Webhook{ID: "w", URL: "https://user:password@example.com/in", Payload: hook.Full}
	sent := deliveries(webhook, `{"n":1}`)
	message, _, err := render.Message(format, sent...)
	expect.NoError(t, err)
	logged := hook.SentRequest{SignedAt: sent[0].SentAt, Checksum: message.Body.Checksum()}

	snapshot := render.Snapshot(format, webhook)
	expect.Lacks(t, string(snapshot), "password")
	past, err := render.Restore(snapshot)
	expect.NoError(t, err)

	request := past.Request(logged, sent)
	expect.Equal(t, request.Body.Bytes(), message.Body.Bytes())
	expect.Equal(t, request.Headers["webhook-signature"], message.Header["webhook-signature"][0])
	expect.Equal(t, request.Headers["Authorization"], hook.Masked)

	if other := past.Request(logged, deliveries(webhook, `{"n":2}`)); other != nil {
		t.Errorf("with other data the request has the body %s, want no request", other.Body.Bytes())
	}
}
