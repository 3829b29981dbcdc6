package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// credentialFlags are how Arauto proves itself to a receiver.
type credentialFlags struct {
	Header []string `sep:"none" placeholder:"'NAME: VALUE'" help:"Sent with each request. Repeat it; together they replace any before."`

	OAuth2TokenURL     string `name:"oauth2-token-url" placeholder:"URL" help:"Where to get a token, with client credentials."`
	OAuth2ClientID     string `name:"oauth2-client-id" placeholder:"ID" help:"The client's id."`
	OAuth2ClientSecret string `name:"oauth2-client-secret" env:"ARAUTO_OAUTH2_CLIENT_SECRET" placeholder:"SECRET" help:"The client's secret."`
	OAuth2Scope        string `name:"oauth2-scope" placeholder:"SCOPES" help:"Scopes, with spaces between."`
	OAuth2Audience     string `name:"oauth2-audience" placeholder:"AUDIENCE" help:"For a token server that asks for one."`

	TLSCertificate string `placeholder:"FILE" help:"A client certificate, in PEM form."`
	TLSKey         string `placeholder:"FILE" help:"Its private key."`
	TLSCA          string `name:"tls-ca" placeholder:"FILE" help:"The CA of the receiver's certificate."`
}

// change leaves nil what no flag speaks of.
func (f *credentialFlags) change(terminal *Terminal) (change client.WebhookChange, err error) {
	if len(f.Header) > 0 {
		if change.Headers, err = hook.ParseHeaders(f.Header); err != nil {
			return change, err
		}
	}
	if f.OAuth2TokenURL != "" {
		change.OAuth2 = &client.OAuth2{TokenURL: f.OAuth2TokenURL, ClientID: f.OAuth2ClientID, ClientSecret: f.OAuth2ClientSecret, Scope: f.OAuth2Scope, Audience: f.OAuth2Audience}
	} else if cmp.Or(f.OAuth2ClientID, f.OAuth2ClientSecret, f.OAuth2Scope, f.OAuth2Audience) != "" {
		return change, errors.New("--oauth2-token-url: is required with the other OAuth2 flags and ARAUTO_OAUTH2_CLIENT_SECRET, which together replace any before")
	}
	var tls client.TLS
	for _, file := range []struct {
		flag, path string
		text       *string
	}{{"--tls-certificate", f.TLSCertificate, &tls.ClientCertificate}, {"--tls-key", f.TLSKey, &tls.ClientKey}, {"--tls-ca", f.TLSCA, &tls.CA}} {
		if file.path == "" {
			continue
		}
		text, err := terminal.readText(file.path)
		if err == nil && len(text) == 0 {
			err = errors.New("the file is empty")
		}
		if err != nil {
			return change, fmt.Errorf("%s: %w", file.flag, err)
		}
		*file.text, change.TLS = string(text), &tls
	}
	return change, nil
}
