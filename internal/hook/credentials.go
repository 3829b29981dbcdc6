package hook

import (
	"strings"
)

// Masked replaces a credential wherever it is shown. A caller who sends it back keeps the stored credential.
const Masked = "***"

// Credentials authenticate Arauto to a receiver, in addition to the signature. They are encrypted at rest.
type Credentials struct {
	Headers Headers `json:"headers,omitempty"`
	OAuth2  OAuth2  `json:"oauth2,omitzero"`
	TLS     TLS     `json:"tls,omitzero"`
}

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

// Masked returns a copy of the credentials that is safe to show.
func (c Credentials) Masked() Credentials {
	masked := c
	masked.OAuth2.ClientSecret = maskSecret(c.OAuth2.ClientSecret)
	masked.TLS.ClientKey = maskSecret(c.TLS.ClientKey)
	masked.Headers = Headers{}
	for name := range c.Headers {
		masked.Headers[name] = Masked
	}
	return masked
}

func maskSecret(secret string) string {
	if secret == "" {
		return ""
	}
	return Masked
}

// Unmasked returns c with the stored credentials in place of the masked ones.
func (c Credentials) Unmasked(stored Credentials) Credentials {
	unmasked := c
	unmasked.OAuth2.ClientSecret = unmaskSecret(c.OAuth2.ClientSecret, stored.OAuth2.ClientSecret)
	unmasked.TLS.ClientKey = unmaskSecret(c.TLS.ClientKey, stored.TLS.ClientKey)

	unmasked.Headers = nil
	if len(c.Headers) > 0 {
		unmasked.Headers = Headers{}
	}
	for name, value := range c.Headers {
		unmasked.Headers[name] = unmaskSecret(value, stored.Headers.Get(name))
	}
	return unmasked
}

func unmaskSecret(given, stored string) string {
	if given == Masked {
		return stored
	}
	return given
}

func (c Credentials) check() error {
	if err := c.Headers.check(); err != nil {
		return err
	}
	if err := c.OAuth2.check(); err != nil {
		return err
	}
	return c.TLS.check()
}

func (o OAuth2) check() error {
	if o == (OAuth2{}) {
		return nil
	}
	if o.ClientSecret == "" {
		return Invalid("oauth2.client_secret", "is required")
	}
	if err := CheckName("oauth2.client_id", o.ClientID); err != nil {
		return err
	}
	if err := checkLine("oauth2.client_secret", o.ClientSecret, MaxURLBytes); err != nil {
		return err
	}
	if err := checkLine("oauth2.scope", o.Scope, MaxURLBytes); err != nil {
		return err
	}
	return checkLine("oauth2.audience", o.Audience, MaxURLBytes)
}

func (t TLS) check() error {
	if err := checkHasNoPrivateKey("tls.client_certificate", t.ClientCertificate); err != nil {
		return err
	}
	if err := checkHasNoPrivateKey("tls.ca", t.CA); err != nil {
		return err
	}
	if err := checkLines("tls.client_certificate", t.ClientCertificate, MaxPEMBytes); err != nil {
		return err
	}
	if err := checkLines("tls.client_key", t.ClientKey, MaxPEMBytes); err != nil {
		return err
	}
	return checkLines("tls.ca", t.CA, MaxPEMBytes)
}

// checkHasNoPrivateKey keeps a private key out of a field that is not masked when it is shown.
func checkHasNoPrivateKey(field, pem string) error {
	if strings.Contains(pem, "PRIVATE KEY") {
		return Invalid(field, "holds a private key, and this field is shown again; give the key as client_key only")
	}
	return nil
}
