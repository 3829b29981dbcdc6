package profile

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/version"
)

// Profile is a wire format and a delivery policy.
type Profile struct {
	Name    string
	Policy  hook.Policy
	Timeout time.Duration
	// Ordering and MaxRequestsPerSecond are the defaults for a new webhook.
	Ordering             hook.Ordering
	MaxRequestsPerSecond float64
	// Frozen is the whole profile as text, for [FromSnapshot].
	Frozen string

	spec       Spec
	body       field
	headers    []header
	signatures []signer
	// taken are the header names, in lower case, that a webhook cannot set.
	taken []string
	// dropsAccept is set where the profile removes the Accept header that is otherwise sent.
	dropsAccept bool
}

type header struct {
	name  string
	value template
}

// Delivery is one attempt at a delivery, before it has a wire format.
type Delivery struct {
	Event      *hook.Event
	Webhook    *hook.Webhook
	DeliveryID int64
	Sequence   int64
	Attempt    int
	Test       bool
	SentAt     time.Time
}

// For returns the profile with the operator's settings for one webhook.
func (p *Profile) For(webhook *hook.Webhook) *Profile {
	own := *p
	if own.Timeout = cmp.Or(webhook.Overrides.Timeout, p.Timeout); webhook.Overrides.RetrySchedule != nil {
		own.Policy.Schedule = webhook.Overrides.RetrySchedule
	}
	return &own
}

// Body returns the request's body. Large data is not copied into it.
func (p *Profile) Body(delivery *Delivery) hook.Body {
	const envelopeBytes, copiedBytes = 384, 16 << 10
	if p.sendsText(delivery) {
		return hook.Body{delivery.Event.Text()}
	}
	if seen := delivery.Event.AsJSON(); seen != delivery.Event {
		withJSON := *delivery
		withJSON.Event = seen
		delivery = &withJSON
	}
	data := delivery.Event.Data
	if len(data) <= copiedBytes {
		return hook.Body{p.body.appendValue(make([]byte, 0, len(data)+envelopeBytes), delivery)}
	}
	event, around := *delivery.Event, *delivery
	event.Data, around.Event = []byte{0}, &event // a byte that no JSON holds stands in for the data
	var body hook.Body
	for part := range bytes.SplitSeq(p.body.appendValue(nil, &around), event.Data) {
		body = append(body, data, part)
	}
	return body[1:]
}

func (p *Profile) sendsText(delivery *Delivery) bool {
	return p.body.source == "data" && delivery.Event.ContentType != "" && !delivery.Event.Erased
}

// ContentType is that of [Profile.Body].
func (p *Profile) ContentType(delivery *Delivery) string {
	if p.sendsText(delivery) {
		return delivery.Event.ContentType
	}
	return *cmp.Or(p.spec.ContentType, new(JSON))
}

// JSON is the content type of most bodies.
const JSON = "application/json"

// Headers returns the headers that go with a body, which is signed with the secrets valid at SentAt.
// For a webhook with batches, the delivery's event stands for the batch, and only its id and its org are read.
func (p *Profile) Headers(delivery *Delivery, body hook.Body, contentType string) map[string][]string {
	headers := make(map[string][]string, len(p.headers)+len(p.signatures)+3)
	headers["Content-Type"] = []string{contentType}
	// Some frameworks and firewalls refuse a request that has no Accept.
	if !p.dropsAccept && !slices.Contains(p.taken, "accept") && delivery.Webhook.Credentials.Headers.Get("Accept") == "" {
		headers["Accept"] = []string{"*/*"}
	}
	scratch := make([]byte, 0, 256)
	for _, header := range p.headers {
		if delivery.Webhook.Batch.IsOn() && p.describesOneEvent(header) {
			continue
		}
		if value := header.value.appendTo(scratch, delivery, nil); len(value) > 0 {
			headers[header.name] = []string{string(value)}
		}
	}
	for name, value := range delivery.Webhook.Credentials.Headers {
		if !slices.Contains(p.taken, strings.ToLower(name)) { // the operator may have changed the profile since
			headers[name] = []string{value}
		}
	}
	secrets := delivery.Webhook.Secrets.ValidAt(delivery.SentAt)
	for i := range p.signatures {
		if value := p.signatures[i].sign(delivery, body, secrets); value != "" {
			headers[p.signatures[i].header] = []string{value}
		}
	}
	return headers
}

// describesOneEvent reports whether a header has no place in a batch. One with the id stays where a signature needs it.
func (p *Profile) describesOneEvent(h header) bool {
	signsID := func(s signer) bool {
		return s.signedText.uses("id") && !strings.EqualFold(s.header, "webhook-signature")
	}
	return h.value.uses(valuesOfOneEvent...) || h.value.uses("id") && !strings.EqualFold(h.name, "webhook-id") && !slices.ContainsFunc(p.signatures, signsID)
}

// Check refuses a webhook that the profile could not serve.
func (p *Profile) Check(webhook *hook.Webhook) error {
	if webhook.Payload == hook.Thin && !p.body.uses("object", "object_id") {
		return hook.Invalid("payload", "cannot be thin with the profile %s, whose body names no object", p.Name)
	}
	if webhook.Batch.IsOn() && slices.ContainsFunc(p.signatures, func(s signer) bool { return slices.Concat(s.signedText, s.lead, s.format).uses(valuesOfOneEvent...) }) {
		return hook.Invalid("batch", "cannot go with the profile %s, whose signature names a value of one event", p.Name)
	}
	for _, secret := range webhook.Secrets {
		switch {
		case slices.ContainsFunc(p.signatures, func(s signer) bool { return s.canUse(secret) }):
		case secret.Signing() == hook.Ed25519:
			return hook.Invalid("signing", "cannot be ed25519 with the profile %s, which has no header for it", p.Name)
		default:
			return hook.Invalid("secret", "is not base64, which the profile %s needs for its only signature", p.Name)
		}
	}
	for _, name := range webhook.Credentials.Headers.Names() {
		switch lower := strings.ToLower(name); {
		case !httpguts.ValidHeaderFieldName(name):
			return hook.Invalid(hook.HeaderField(name), "is not a valid header name")
		// A fixed Idempotency-Key would have a receiver take every delivery for the first.
		case slices.Contains(p.taken, lower), strings.HasPrefix(lower, "webhook-"), strings.HasPrefix(lower, "proxy-"), lower == "content-encoding", lower == "idempotency-key":
			return hook.Invalid(hook.HeaderField(name), "is reserved, or is set by the profile %s; names ignore letter case", p.Name)
		}
	}
	return nil
}

func compile(name string, spec Spec) (*Profile, error) {
	profile := &Profile{Name: name, spec: spec.flattened()}
	for header, value := range spec.Headers {
		profile.dropsAccept = profile.dropsAccept || value == "" && strings.EqualFold(header, "Accept")
	}
	if err := profile.compilePolicy(); err != nil {
		return nil, err
	}
	var err error
	if profile.body, err = compileBody(profile.spec); err != nil {
		return nil, err
	}
	return profile, cmp.Or(hook.CheckContentType("content_type", *cmp.Or(spec.ContentType, new(JSON))), profile.compileHeaders(), profile.freeze())
}

func (p *Profile) compilePolicy() (err error) {
	spec := p.spec
	p.Ordering, p.MaxRequestsPerSecond = hook.Ordering(*spec.Ordering), *spec.MaxRequestsPerSecond
	p.Policy = hook.Policy{Jitter: *spec.Jitter, PauseAfterFailures: *spec.PauseAfterFailures, PauseAfterExhausted: *spec.PauseAfterExhausted}
	switch {
	case spec.RetrySchedule == nil:
		return hook.Invalid("retry_schedule", "is required, unless the profile extends another")
	case !(p.Policy.Jitter >= 0 && p.Policy.Jitter < 1):
		return hook.Invalid("jitter", "must be at least 0 and less than 1")
	case p.Policy.PauseAfterFailures < 0:
		return hook.Invalid("pause_after_failures", "must be 0, for never, or more")
	case p.Policy.PauseAfterExhausted < 0:
		return hook.Invalid("pause_after_exhausted", "must be 0, for never, or more")
	}
	if p.Policy.Schedule, err = hook.ParseSchedule(*spec.RetrySchedule); err != nil {
		return err
	}
	if p.Policy.IgnoresGone = !*cmp.Or(spec.DisableOnGone, new(true)); *cmp.Or(spec.DisableAfter, new("")) != "" {
		if p.Policy.DisableAfter, err = hook.ParseDuration("disable_after", *spec.DisableAfter, hook.MaxRetryDelay); err != nil {
			return err
		}
	}
	if p.Timeout, err = hook.ParseDuration("timeout", *spec.Timeout, hook.MaxTimeout); err != nil {
		return err
	}
	defaulted := hook.Webhook{Payload: hook.Full, MaxInFlight: 1, Ordering: p.Ordering, MaxRequestsPerSecond: p.MaxRequestsPerSecond}
	return defaulted.Check()
}

// reservedHeaders are HTTP's own to set, or have a key of their own.
var reservedHeaders = []string{
	"connection", "content-length", "content-type", "expect", "host", "keep-alive",
	"proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "user-agent",
}

func (p *Profile) compileHeaders() error {
	p.taken = slices.Clone(reservedHeaders)
	claim := func(field, name string) (string, error) {
		if strings.Contains(name, "{prefix}") && *p.spec.HeaderPrefix == "" {
			return "", hook.Invalid(field, "uses {prefix}, but header_prefix is not set")
		}
		name = strings.ReplaceAll(name, "{prefix}", strings.TrimSuffix(*p.spec.HeaderPrefix, "-"))
		if !httpguts.ValidHeaderFieldName(name) {
			return "", hook.Invalid(field, "%q is not a valid header name", name)
		}
		if slices.Contains(p.taken, strings.ToLower(name)) {
			return "", hook.Invalid(field, "%s is reserved or already set; names ignore letter case", name)
		}
		p.taken = append(p.taken, strings.ToLower(name))
		return name, nil
	}

	userAgent, err := compileHeaderValue("user_agent", strings.ReplaceAll(*p.spec.UserAgent, "{version}", version.String()), "")
	if err != nil {
		return err
	}
	p.headers = []header{{name: "User-Agent", value: userAgent}}

	if len(p.spec.Signatures) == 0 {
		return hook.Invalid("signatures", "needs at least one signature")
	}
	for _, name := range slices.Sorted(maps.Keys(p.spec.Signatures)) {
		signer, err := compileSigner(p.spec.Signatures[name])
		if err == nil {
			signer.header, err = claim("header", signer.header)
		}
		if err != nil {
			return hook.Within("signatures."+name, err)
		}
		p.signatures = append(p.signatures, signer)
	}
	for _, name := range slices.Sorted(maps.Keys(p.spec.Headers)) {
		var compiled header
		if compiled.name, err = claim("headers."+name, name); err != nil {
			return err
		}
		if compiled.value, err = compileHeaderValue("headers."+name, p.spec.Headers[name], ""); err != nil {
			return err
		}
		p.headers = append(p.headers, compiled)
	}
	return nil
}
