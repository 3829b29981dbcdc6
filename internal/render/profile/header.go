package profile

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/version"
)

// header is a compiled header other than a signature.
type header struct {
	name  string
	value template
	// omittedFromBatch is true if the header describes one event.
	omittedFromBatch bool
}

// reservedHeaders are set by HTTP itself, or have a key of their own in a profile.
var reservedHeaders = []string{
	"connection", "content-length", "content-type", "expect", "host", "keep-alive",
	"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "user-agent",
}

// Headers returns the headers that go with a body. They are signed with the secrets that are valid at SentAt.
// For a webhook with batches, the delivery's event represents the whole batch, and only its id and org are read.
func (p *Profile) Headers(delivery *Delivery, body hook.Body, contentType string) map[string][]string {
	const (
		fixedHeaders    = 3 // Content-Type, Accept and User-Agent
		usualValueBytes = 256
	)
	webhook := delivery.Webhook

	headers := make(map[string][]string, fixedHeaders+len(p.headers)+len(p.signers))
	headers["Content-Type"] = []string{contentType}

	// Some frameworks and firewalls reject a request that has no Accept.
	if !p.dropsAccept && !p.usesHeader("accept") && webhook.Credentials.Headers.Get("Accept") == "" {
		headers["Accept"] = []string{"*/*"}
	}

	buffer := make([]byte, 0, usualValueBytes)
	p.userAgent.addTo(headers, delivery, buffer)
	for i := range p.headers {
		p.headers[i].addTo(headers, delivery, buffer)
	}

	// The webhook's headers were checked when it was saved, but the operator may have changed the profile since.
	for name, value := range webhook.Credentials.Headers {
		if !p.usesHeader(name) {
			headers[name] = []string{value}
		}
	}

	secrets := webhook.Secrets.ValidAt(delivery.SentAt)
	for i := range p.signers {
		value := p.signers[i].sign(delivery, body, secrets)
		if value != "" {
			headers[p.signers[i].header] = []string{value}
		}
	}
	return headers
}

// addTo renders the header and adds it to headers, unless its value is empty. It uses buffer as scratch space.
func (h *header) addTo(headers map[string][]string, delivery *Delivery, buffer []byte) {
	if h.omittedFromBatch && delivery.Webhook.Batch.IsOn() {
		return
	}
	value := h.value.appendTo(buffer, delivery, nil)
	if len(value) > 0 {
		headers[h.name] = []string{string(value)}
	}
}

// SignatureHeaders returns the names of the headers that carry a signature.
func (p *Profile) SignatureHeaders() []string {
	var names []string
	for _, signer := range p.signers {
		names = append(names, signer.header)
	}
	return names
}

func (p *Profile) usesHeader(name string) bool {
	return slices.Contains(p.usedHeaders, strings.ToLower(name))
}

func (p *Profile) compileHeaders() error {
	p.usedHeaders = slices.Clone(reservedHeaders)

	userAgent, err := compileHeaderValue("user_agent", p.userAgentText(), noSlot)
	if err != nil {
		return err
	}
	if err := p.compileSigners(); err != nil {
		return err
	}
	p.userAgent = p.newHeader("User-Agent", userAgent)

	for _, written := range slices.Sorted(maps.Keys(p.spec.Headers)) {
		field := "headers." + written
		name, err := p.reserveHeader(field, written)
		if err != nil {
			return err
		}
		value, err := compileHeaderValue(field, p.spec.Headers[written], noSlot)
		if err != nil {
			return err
		}
		p.headers = append(p.headers, p.newHeader(name, value))
	}
	return nil
}

// userAgentText returns the template of the User-Agent, with this release's version filled in.
func (p *Profile) userAgentText() string {
	return strings.ReplaceAll(*p.spec.UserAgent, "{version}", version.String())
}

func (p *Profile) compileSigners() error {
	if len(p.spec.Signatures) == 0 {
		return hook.Invalid("signatures", "needs at least one signature")
	}

	for _, name := range slices.Sorted(maps.Keys(p.spec.Signatures)) {
		field := "signatures." + name
		signer, err := compileSigner(p.spec.Signatures[name])
		if err != nil {
			return hook.Within(field, err)
		}
		signer.header, err = p.reserveHeader("header", *signer.spec.Header)
		if err != nil {
			return hook.Within(field, err)
		}
		p.signers = append(p.signers, signer)
	}
	return nil
}

// reserveHeader fills in the {prefix} of a header's name, and makes sure that no other header has the resulting name.
func (p *Profile) reserveHeader(field, written string) (string, error) {
	prefix := *p.spec.HeaderPrefix
	if strings.Contains(written, "{prefix}") && prefix == "" {
		return "", hook.Invalid(field, "uses {prefix}, but header_prefix is not set")
	}

	name := strings.ReplaceAll(written, "{prefix}", strings.TrimSuffix(prefix, "-"))
	if !httpguts.ValidHeaderFieldName(name) {
		return "", hook.Invalid(field, "%q is not a valid header name", name)
	}
	if p.usesHeader(name) {
		return "", hook.Invalid(field, "%s is reserved or already set; names ignore letter case", name)
	}
	p.usedHeaders = append(p.usedHeaders, strings.ToLower(name))
	return name, nil
}

// newHeader returns a compiled header. The signers must already be compiled.
func (p *Profile) newHeader(name string, value template) header {
	// In a batch, {id} is the batch's id. A header that uses {id} is sent with a batch only if a receiver needs it to
	// verify a signature.
	isNeededToVerify := strings.EqualFold(name, "webhook-id") || slices.ContainsFunc(p.signers, signsIDInCustomScheme)
	omittedFromBatch := value.uses(perEventValues...) || (value.uses("id") && !isNeededToVerify)
	return header{name: name, value: value, omittedFromBatch: omittedFromBatch}
}

// signsIDInCustomScheme reports whether a signature covers the id and is not the Standard Webhooks signature. A
// Standard Webhooks receiver reads the id from the webhook-id header, so it needs no other header.
func signsIDInCustomScheme(s signer) bool {
	return s.signedText.uses("id") && !strings.EqualFold(s.header, "webhook-signature")
}
