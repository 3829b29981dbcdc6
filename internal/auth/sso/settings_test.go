package sso_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestSettingsThatCannotWorkAreRejected(t *testing.T) {
	issuer := func(text string) func(*sso.Settings) { return func(s *sso.Settings) { s.Issuer = text } }
	tests := []struct {
		name   string
		change func(*sso.Settings)
		// want is empty if the settings are good.
		want string
	}{
		{"https with a path", issuer("https://id.example.com/realms/a"), ""},
		{"http on loopback", issuer("http://127.0.0.1:9000"), ""},
		{"http on IPv6 loopback", issuer("http://[::1]:9000"), ""},
		{"http on localhost", issuer("http://localhost:9000"), ""},
		{"http elsewhere", issuer("http://id.example.com"), "must start with https://"},
		{"a name that only starts like loopback", issuer("http://127.0.0.1.example.com"), "must start with https://"},
		{"no scheme", issuer("accounts.google.com"), "must be a URL"},
		{"a query", issuer("https://id.example.com?a=b"), "no query"},
		{"the document's URL", issuer("https://id.example.com/.well-known/openid-configuration"), "remove that part"},
		{"no issuer", issuer(""), "--oidc-issuer"},
		{"no client id", func(s *sso.Settings) { s.ClientID = "" }, "--oidc-client-id"},
		{"no secret", func(s *sso.Settings) { s.ClientSecret = "" }, "--oidc-client-secret"},
		{"a pasted space", func(s *sso.Settings) { s.ClientSecret = "s " }, "remove the space"},
		{"scopes without commas", func(s *sso.Settings) { s.ExtraScopes = []string{"a b"} }, "put commas"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			settings := sso.Settings{Issuer: "https://id.example.com", ClientID: "a", ClientSecret: "s", GroupsClaim: "g"}
			test.change(&settings)

			if test.want == "" {
				expect.NoError(t, settings.Check())
			} else {
				expect.Error(t, settings.Check(), test.want)
			}
		})
	}
}
