package profile

import (
	"maps"
	"slices"
	"strings"
)

// Spec is a profile as written in TOML. A nil key is inherited.
type Spec struct {
	Extends      *string `toml:"extends,omitempty"`
	HeaderPrefix *string `toml:"header_prefix,omitempty"`
	UserAgent    *string `toml:"user_agent,omitempty"`
	Timeout      *string `toml:"timeout,omitempty"`

	RetrySchedule        *[]string `toml:"retry_schedule,omitempty"`
	Jitter               *float64  `toml:"jitter,omitempty"`
	Ordering             *string   `toml:"ordering,omitempty"`
	PauseAfterFailures   *int      `toml:"pause_after_failures,omitempty"`
	PauseAfterExhausted  *int      `toml:"pause_after_exhausted,omitempty"`
	DisableAfter         *string   `toml:"disable_after,omitempty"`
	DisableOnGone        *bool     `toml:"disable_on_gone,omitempty"`
	MaxRequestsPerSecond *float64  `toml:"max_requests_per_second,omitempty"`

	Body        *string                  `toml:"body,omitempty"`
	ContentType *string                  `toml:"content_type,omitempty"`
	Fields      []FieldSpec              `toml:"fields,omitempty,inline,multiline"`
	Headers     map[string]string        `toml:"headers,omitempty"`
	Signatures  map[string]SignatureSpec `toml:"signatures,omitempty"`
}

// FieldSpec is one member of the body: a value of the delivery, text with placeholders, fixed JSON, or an object of further fields.
type FieldSpec struct {
	Name   string      `toml:"name"`
	Value  string      `toml:"value,omitempty"`
	Text   string      `toml:"text,omitempty"`
	JSON   string      `toml:"json,omitempty"`
	Fields []FieldSpec `toml:"fields,omitempty,inline"`
}

// SignatureSpec is one signature header. An empty Header removes an inherited signature.
type SignatureSpec struct {
	Header     *string `toml:"header,omitempty"`
	SignedText *string `toml:"signed_text,omitempty"`
	Algorithm  *string `toml:"algorithm,omitempty"`
	Key        *string `toml:"key,omitempty"`
	Encoding   *string `toml:"encoding,omitempty"`
	Lead       *string `toml:"lead,omitempty"`
	Format     *string `toml:"format,omitempty"`
	// Ed25519Format is Format for a webhook that has a key pair. If empty, this header is left out for one.
	Ed25519Format *string `toml:"ed25519_format,omitempty"`
	Overlap       *string `toml:"overlap,omitempty"`
	Separator     *string `toml:"separator,omitempty"`
}

// defaults lies under every profile.
var defaults = Spec{
	HeaderPrefix:         new(""),
	UserAgent:            new("Arauto/{version}"),
	Timeout:              new("10s"),
	Jitter:               new(0.0),
	Ordering:             new("strict"),
	PauseAfterFailures:   new(0),
	PauseAfterExhausted:  new(0),
	MaxRequestsPerSecond: new(0.0),
	Body:                 new("fields"),
}

var signatureDefaults = SignatureSpec{
	Algorithm: new("hmac-sha256"),
	Key:       new("text"),
	Encoding:  new("hex"),
	Lead:      new(""),
	Format:    new("{signature}"),
	Overlap:   new("oldest"),
	Separator: new(""),
}

// over returns s with whatever it leaves out taken from base. Lists are replaced
// whole; headers and signatures are merged by name.
func (s Spec) over(base Spec) Spec {
	inherit(&s.Extends, base.Extends)
	inherit(&s.HeaderPrefix, base.HeaderPrefix)
	inherit(&s.UserAgent, base.UserAgent)
	inherit(&s.Timeout, base.Timeout)
	inherit(&s.RetrySchedule, base.RetrySchedule)
	inherit(&s.Jitter, base.Jitter)
	inherit(&s.Ordering, base.Ordering)
	inherit(&s.PauseAfterFailures, base.PauseAfterFailures)
	inherit(&s.PauseAfterExhausted, base.PauseAfterExhausted)
	inherit(&s.DisableAfter, base.DisableAfter)
	inherit(&s.DisableOnGone, base.DisableOnGone)
	inherit(&s.MaxRequestsPerSecond, base.MaxRequestsPerSecond)
	if s.Fields != nil {
		inherit(&s.Body, defaults.Body) // whoever lists fields means them to be sent
	}
	inherit(&s.Body, base.Body)
	inherit(&s.ContentType, base.ContentType)
	if s.Fields == nil {
		s.Fields = base.Fields
	}

	ownHeaders := slices.Collect(maps.Keys(s.Headers))
	headers := map[string]string{}
	for name, value := range base.Headers {
		if !slices.ContainsFunc(ownHeaders, func(own string) bool { return strings.EqualFold(own, name) }) {
			headers[name] = value
		}
	}
	maps.Copy(headers, s.Headers)
	s.Headers = headers

	signatures := map[string]SignatureSpec{}
	maps.Copy(signatures, base.Signatures)
	for name, signature := range s.Signatures {
		signatures[name] = signature.over(base.Signatures[name])
	}
	s.Signatures = signatures
	return s
}

func (s SignatureSpec) over(base SignatureSpec) SignatureSpec {
	inherit(&s.Header, base.Header)
	inherit(&s.SignedText, base.SignedText)
	inherit(&s.Algorithm, base.Algorithm)
	inherit(&s.Key, base.Key)
	inherit(&s.Encoding, base.Encoding)
	inherit(&s.Lead, base.Lead)
	inherit(&s.Format, base.Format)
	inherit(&s.Ed25519Format, base.Ed25519Format)
	inherit(&s.Overlap, base.Overlap)
	inherit(&s.Separator, base.Separator)
	return s
}

func inherit[T any](own **T, base *T) {
	if *own == nil {
		*own = base
	}
}

// flattened returns a spec that stands alone: nothing inherited is left to remove.
func (s Spec) flattened() Spec {
	s = s.over(defaults)
	s.Extends = nil
	maps.DeleteFunc(s.Headers, func(_, value string) bool { return value == "" })
	for name, signature := range s.Signatures {
		s.Signatures[name] = signature.over(signatureDefaults)
		if signature.Header != nil && *signature.Header == "" {
			delete(s.Signatures, name)
		}
	}
	if *s.Body == "data" {
		s.Fields = nil
	}
	return s
}
