package hook

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Masked stands in for a credential wherever it is shown. Sent back, it keeps the real one.
const Masked = "***"

// Credentials are how Arauto proves itself to a receiver, beyond the signature. They are sealed at rest.
type Credentials struct {
	Headers Headers `json:"headers,omitempty"`
	OAuth2  OAuth2  `json:"oauth2,omitzero"`
	TLS     TLS     `json:"tls,omitzero"`
}

// Headers go with each of a webhook's requests, by name as written.
type Headers map[string]string

// OAuth2 is a client of the client credentials grant. The zero value is none.
type OAuth2 struct {
	TokenURL     string `json:"token_url"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Scope        string `json:"scope"`
	Audience     string `json:"audience"`
}

// TLS is a client certificate with its key, a private CA, or both, in PEM form. The zero value is none.
type TLS struct {
	ClientCertificate string `json:"client_certificate"`
	ClientKey         string `json:"client_key"`
	CA                string `json:"ca"`
}

// Masked returns what may be shown.
func (c Credentials) Masked() Credentials {
	mask := func(secret *string) {
		if *secret != "" {
			*secret = Masked
		}
	}
	mask(&c.OAuth2.ClientSecret)
	mask(&c.TLS.ClientKey)
	names := c.Headers.Names()
	c.Headers = Headers{}
	for _, name := range names {
		c.Headers[name] = Masked
	}
	return c
}

// Unmasked returns c with the stored credentials in place of the masked ones.
func (c Credentials) Unmasked(stored Credentials) Credentials {
	unmask := func(given, kept string) string {
		if given == Masked {
			return kept
		}
		return given
	}
	c.OAuth2.ClientSecret, c.TLS.ClientKey = unmask(c.OAuth2.ClientSecret, stored.OAuth2.ClientSecret), unmask(c.TLS.ClientKey, stored.TLS.ClientKey)
	given := c.Headers
	if c.Headers = nil; len(given) > 0 {
		c.Headers = Headers{}
	}
	for name, value := range given {
		c.Headers[name] = unmask(value, stored.Headers.Get(name))
	}
	return c
}

// ParseHeaders reads lines of "Name: value", and passes over blank ones.
func ParseHeaders(lines []string) (Headers, error) {
	headers := Headers{}
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		switch name = strings.TrimSpace(name); {
		case name == "" && !found:
		case !found:
			return nil, Invalid("headers", "number %d is not like Name: value", i+1)
		case headers[name] != "":
			return nil, Invalid(HeaderField(name), "is given twice")
		default:
			headers[name] = strings.TrimSpace(value)
		}
	}
	return headers, nil
}

// String is the form that [ParseHeaders] reads.
func (h Headers) String() string {
	lines := h.Names()
	for i, name := range lines {
		lines[i] += ": " + h[name]
	}
	return strings.Join(lines, "\n")
}

// Names returns the names in order.
func (h Headers) Names() []string { return slices.Sorted(maps.Keys(h)) }

// Get ignores letter case.
func (h Headers) Get(name string) string {
	for own, value := range h {
		if strings.EqualFold(own, name) {
			return value
		}
	}
	return ""
}

func (h Headers) check() error {
	if len(h) > MaxHeaders {
		return Errorf(CodeLimitExceeded, "has %d headers; the limit is %d", len(h), MaxHeaders).WithField("headers")
	}
	seen, size := map[string]bool{}, 0
	for _, name := range h.Names() {
		field := HeaderField(name)
		switch size += len(name) + len(h[name]); {
		case seen[strings.ToLower(name)]:
			return Invalid(field, "is given twice; names ignore letter case")
		case strings.TrimSpace(h[name]) == "":
			return Invalid(field, "needs a value")
		case size > MaxHeaderBytes:
			return Errorf(CodeLimitExceeded, "are longer together than the limit of %d bytes", MaxHeaderBytes).WithField("headers")
		}
		if err := CheckParameter(field, h[name]); err != nil {
			return err
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// HeaderField names one of a webhook's headers in an error.
func HeaderField(name string) string { return "headers." + Printable(name, MaxNameBytes) }

func (o OAuth2) check() error {
	if o == (OAuth2{}) {
		return nil
	}
	if o.ClientSecret == "" {
		return Invalid("oauth2.client_secret", "is required")
	}
	return cmp.Or(CheckName("oauth2.client_id", o.ClientID), checkText("oauth2.client_secret", o.ClientSecret, MaxURLBytes, ""),
		checkText("oauth2.scope", o.Scope, MaxURLBytes, ""), checkText("oauth2.audience", o.Audience, MaxURLBytes, ""))
}

func (t TLS) check() error {
	for _, part := range [][2]string{{"tls.client_certificate", t.ClientCertificate}, {"tls.ca", t.CA}} {
		if strings.Contains(part[1], "PRIVATE KEY") {
			return Invalid(part[0], "holds a private key, and this field is shown again; give the key as client_key only")
		}
	}
	const lineBreaks = "\t\r\n"
	return cmp.Or(checkText("tls.client_certificate", t.ClientCertificate, MaxPEMBytes, lineBreaks),
		checkText("tls.client_key", t.ClientKey, MaxPEMBytes, lineBreaks), checkText("tls.ca", t.CA, MaxPEMBytes, lineBreaks))
}
