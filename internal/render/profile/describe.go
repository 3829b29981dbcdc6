package profile

import (
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/version"
)

// TOML returns the profile with everything that it inherits written out, as a
// table that a settings file can hold.
func (p *Profile) TOML() (string, error) {
	spec := p.standalone()
	file := struct {
		Profiles map[string]Spec `toml:"profiles"`
	}{map[string]Spec{p.Name: spec}}
	text, err := toml.Marshal(file)
	return strings.TrimPrefix(string(text), "[profiles]\n"), err
}

func (p *Profile) standalone() Spec {
	if p.dropsAccept {
		return Spec{Headers: map[string]string{"Accept": ""}}.over(p.spec)
	}
	return p.spec
}

// freeze writes the profile out with this release's version in it.
func (p *Profile) freeze() error {
	spec := p.standalone()
	spec.UserAgent = new(strings.ReplaceAll(*spec.UserAgent, "{version}", version.String()))
	text, err := toml.Marshal(spec)
	p.Frozen = string(text)
	return err
}

// FromSnapshot compiles a profile's Frozen text, which gives the same bytes whatever has changed since.
func FromSnapshot(name, frozen string) (*Profile, error) {
	var spec Spec
	if err := toml.Unmarshal([]byte(frozen), &spec); err != nil {
		return nil, err
	}
	return compile(name, spec)
}

// SignatureHeaders names the headers that carry a signature.
func (p *Profile) SignatureHeaders() (names []string) {
	for _, signer := range p.signatures {
		names = append(names, signer.header)
	}
	return names
}

// HasEnvelope reports whether its body has more than the event's data.
func (p *Profile) HasEnvelope() bool { return *p.spec.Body != "data" }

// Sample returns a message that is the same every time, signed with secret.
func Sample(secret string) *Delivery {
	sentAt := time.Date(2026, time.October, 5, 10, 0, 0, 0, time.UTC)
	return &Delivery{
		Event: &hook.Event{
			OrgID: 7, ID: "evt_0199b3a1c0007abc8def0123456789ab", Type: "order.paid", APIVersion: "1.0.0", CreatedAt: sentAt,
			Object: hook.Object{Type: "order", ID: "1042"}, Data: []byte(`{"id":"1042","total":59.90}`),
		},
		Webhook:    &hook.Webhook{ID: "whk_0199b3a1c0007abc8def0123456789cd", OrgExternalID: "acme", Payload: hook.Full, Secrets: hook.Secrets{{Text: secret}}},
		DeliveryID: 731, Sequence: 12, Attempt: 1, SentAt: sentAt,
	}
}
