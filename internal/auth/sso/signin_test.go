package sso_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testidp"
)

// redirectURI is never requested. The tests read the provider's redirect instead.
const redirectURI = "https://hooks.example.com/console/sso/callback"

type (
	behavior = testidp.Behavior
	fields   = testidp.Fields
)

// signIn is a sign-in for which the provider has responded.
type signIn struct {
	secrets  sso.Secrets
	request  url.Values
	response url.Values
}

func start(t *testing.T, provider *sso.Provider) *signIn {
	t.Helper()
	secrets := sso.NewSecrets()
	address, err := provider.Start(t.Context(), secrets, redirectURI)
	expect.NoError(t, err)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	expect.NoError(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	callback, err := response.Location()
	expect.NoError(t, err)
	return &signIn{secrets: secrets, request: request.URL.Query(), response: callback.Query()}
}

func (s *signIn) finish(t *testing.T, provider *sso.Provider) (*hook.Identity, error) {
	return provider.Finish(t.Context(), s.secrets, redirectURI, s.response)
}

func expectFailure(t *testing.T, err error, reason sso.Reason, text string) {
	t.Helper()
	failure, isFailure := errors.AsType[*sso.Error](err)
	if !isFailure {
		t.Fatalf("got %v, want a failure with the reason %s", err, reason)
	}
	expect.Equal(t, failure.Reason, reason)
	expect.Contains(t, failure.Error(), text)
}

func responding(path string, status int, body string) behavior {
	handler := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
	return behavior{Handlers: map[string]http.HandlerFunc{path: handler}}
}

func TestTheRequestAsksForACodeWithPKCE(t *testing.T) {
	settings := testidp.Start(t).Settings()
	settings.ExtraScopes = []string{"groups", " email"}
	started := start(t, sso.New(settings, nil))

	expect.Equal(t, started.request.Get("response_type"), "code")
	expect.Equal(t, started.request.Get("scope"), "openid email profile groups")
	expect.Equal(t, started.request.Get("code_challenge_method"), "S256")
	expect.Lacks(t, started.request.Encode(), started.secrets.Verifier, testidp.ClientSecret)
}

func TestWhoHasSignedIn(t *testing.T) {
	const email = "ana@example.com"
	tests := []struct {
		name         string
		behavior     behavior
		groupsClaim  string
		wantEmail    string
		wantGroups   string
		wantUserInfo int
	}{
		{name: "the ID token has everything", wantEmail: email, wantGroups: "support-team"},
		{
			name:       "email_verified is a string",
			behavior:   behavior{IDToken: fields{"email_verified": "true"}},
			wantEmail:  email,
			wantGroups: "support-team",
		},
		{
			name:       "email_verified is false",
			behavior:   behavior{IDToken: fields{"email_verified": false}},
			wantGroups: "support-team",
		},
		{
			name:       "email_verified is the string false",
			behavior:   behavior{IDToken: fields{"email_verified": "false"}},
			wantGroups: "support-team",
		},
		{
			name:         "email_verified is missing",
			behavior:     behavior{IDToken: fields{"email_verified": nil}},
			wantGroups:   "support-team",
			wantUserInfo: 1,
		},
		{
			name: "only userinfo has the claims",
			behavior: behavior{
				IDToken:  fields{"email": nil, "email_verified": nil, "groups": nil, "name": nil},
				UserInfo: fields{"email": email, "email_verified": "true", "groups": []string{"a", "b"}, "name": "Ana"},
			},
			wantEmail:    email,
			wantGroups:   "a b",
			wantUserInfo: 1,
		},
		{
			name: "userinfo cannot verify the token's address",
			behavior: behavior{
				IDToken:  fields{"email_verified": nil},
				UserInfo: fields{"email_verified": true, "groups": []string{"other"}},
			},
			wantGroups:   "support-team",
			wantUserInfo: 1,
		},
		{
			name:      "there are no groups and no userinfo endpoint",
			behavior:  behavior{IDToken: fields{"groups": nil}, Document: fields{"userinfo_endpoint": nil}},
			wantEmail: email,
		},
		{
			name:        "a single string serves as the group",
			behavior:    behavior{IDToken: fields{"hd": "example.com"}},
			groupsClaim: "hd",
			wantEmail:   email,
			wantGroups:  "example.com",
		},
		{
			name:        "an overage of another claim does not matter",
			behavior:    behavior{IDToken: fields{"groups": nil, "hasgroups": true, "roles": []string{"Support"}}},
			groupsClaim: "roles",
			wantEmail:   email,
			wantGroups:  "Support",
		},
		{
			name:       "there are several audiences, and azp is Arauto",
			behavior:   behavior{IDToken: fields{"aud": []string{"arauto", "other"}, "azp": "arauto"}},
			wantEmail:  email,
			wantGroups: "support-team",
		},
		{
			name:       "the provider takes the secret only in the form",
			behavior:   behavior{TakesSecretInForm: true},
			wantEmail:  email,
			wantGroups: "support-team",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			idp := testidp.Start(t)
			idp.Set(test.behavior)
			settings := idp.Settings()
			if test.groupsClaim != "" {
				settings.GroupsClaim = test.groupsClaim
			}

			// Another node finishes the sign-in.
			person, err := start(t, sso.New(settings, nil)).finish(t, sso.New(settings, nil))
			expect.NoError(t, err)
			expect.Equal(t, []string{person.Issuer, person.Subject, person.Name}, []string{idp.URL, "ana-1", "Ana"})
			expect.Equal(t, person.VerifiedEmail, test.wantEmail)
			expect.Equal(t, strings.Join(person.Groups, " "), test.wantGroups)
			expect.Equal(t, idp.Requests("/userinfo"), test.wantUserInfo)
		})
	}
}

func TestAWrongTokenIsRejected(t *testing.T) {
	idToken := func(overrides fields) behavior { return behavior{IDToken: overrides} }
	overage := fields{
		"groups":         nil,
		"_claim_names":   fields{"groups": "src1"},
		"_claim_sources": fields{"src1": fields{"endpoint": "unused"}},
	}
	brokenUserInfo := responding("/userinfo", 500, "")
	brokenUserInfo.IDToken = fields{"groups": nil}

	tests := []struct {
		name     string
		behavior behavior
		reason   sso.Reason
		want     string
	}{
		{"another issuer", idToken(fields{"iss": "other"}), sso.Untrusted, "different provider"},
		{"another audience", idToken(fields{"aud": "other"}), sso.Untrusted, "expected audience"},
		{"several audiences without azp", idToken(fields{"aud": []string{"arauto", "b"}}), sso.Untrusted, "no azp"},
		{"another azp", idToken(fields{"azp": "other"}), sso.Untrusted, "another client"},
		{"another nonce", idToken(fields{"nonce": "other"}), sso.Untrusted, "nonce"},
		{"no nonce", idToken(fields{"nonce": nil}), sso.Untrusted, "nonce"},
		{"no subject", idToken(fields{"sub": nil}), sso.Untrusted, "no sub"},
		{"expired", idToken(fields{"exp": 1}), sso.Untrusted, "expired"},
		{"an unknown key", behavior{SignsWithUnknownKey: true}, sso.Untrusted, "failed to verify"},
		{"no signature", behavior{Tokens: fields{"id_token": "eyJhbGciOiJub25lIn0.e30."}}, sso.Untrusted, `"none"`},
		{"no ID token", behavior{Tokens: fields{"id_token": nil}}, sso.Untrusted, "no ID token"},
		{"groups that are not names", idToken(fields{"groups": []int{1}}), sso.Untrusted, "list of names"},
		{"Entra's overage", idToken(overage), sso.TooManyGroups, "assigned to the application"},
		{"Entra's hasgroups", idToken(fields{"groups": nil, "hasgroups": true}), sso.TooManyGroups, "overage"},
		{
			"userinfo about someone else",
			behavior{IDToken: fields{"groups": nil}, UserInfo: fields{"sub": "bia-2"}},
			sso.Untrusted, "another sub",
		},
		{"userinfo is down", brokenUserInfo, sso.Unavailable, "userinfo endpoint"},
		{"the token endpoint is down", responding("/token", 502, "Bad Gateway"), sso.Unavailable, "token endpoint"},
		{"the token endpoint redirects", responding("/token", 307, ""), sso.Unavailable, "307"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			idp := testidp.Start(t)
			idp.Set(test.behavior)
			provider := sso.New(idp.Settings(), nil)

			_, err := start(t, provider).finish(t, provider)
			expectFailure(t, err, test.reason, test.want)
		})
	}
}

func TestAWrongResponseIsRejected(t *testing.T) {
	tests := []struct {
		name          string
		change        func(*signIn)
		reason        sso.Reason
		want          string
		wantExchanges int
	}{
		{"another state", func(s *signIn) { s.response.Set("state", "other") }, sso.NotStarted, "state", 0},
		{"no cookie and no state", func(s *signIn) { *s = signIn{} }, sso.NotStarted, "state", 0},
		{"another iss", func(s *signIn) { s.response.Set("iss", "other") }, sso.Untrusted, "another issuer", 0},
		{"no iss", func(s *signIn) { s.response.Del("iss") }, sso.Untrusted, "lacks the parameter iss", 0},
		{"no code", func(s *signIn) { s.response.Del("code") }, sso.Untrusted, "no code", 0},
		{"an error", func(s *signIn) { s.response.Set("error", "access_denied") }, sso.Denied, "access_denied", 0},
		{"another verifier", func(s *signIn) { s.secrets.Verifier = "other" }, sso.Denied, "invalid_grant", 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			idp := testidp.Start(t)
			provider := sso.New(idp.Settings(), nil)
			started := start(t, provider)
			test.change(started)

			_, err := started.finish(t, provider)
			expectFailure(t, err, test.reason, test.want)
			expect.Equal(t, idp.Requests("/token"), test.wantExchanges)
		})
	}
}

func TestIssIsOptionalUnlessTheProviderPromisesIt(t *testing.T) {
	idp := testidp.Start(t)
	idp.Set(behavior{Document: fields{"authorization_response_iss_parameter_supported": nil}})
	provider := sso.New(idp.Settings(), nil)
	started := start(t, provider)
	started.response.Del("iss")

	_, err := started.finish(t, provider)
	expect.NoError(t, err)
}

func TestAWrongClientSecretIsNamedButNotShown(t *testing.T) {
	settings := testidp.Start(t).Settings()
	settings.ClientSecret = "mistyped"
	provider := sso.New(settings, nil)

	_, err := start(t, provider).finish(t, provider)
	expectFailure(t, err, sso.Denied, "--oidc-client-secret")
	expect.Lacks(t, err.Error(), "mistyped")
}

func TestANewSigningKeyWorksAtOnce(t *testing.T) {
	idp := testidp.Start(t)
	provider := sso.New(idp.Settings(), nil)
	for range 2 {
		_, err := start(t, provider).finish(t, provider)
		expect.NoError(t, err)
	}

	idp.RotateKey()
	_, err := start(t, provider).finish(t, provider)
	expect.NoError(t, err)
	expect.Equal(t, idp.Requests(testidp.DiscoveryPath), 1)
}

func TestAnUnusableDiscoveryDocumentIsExplained(t *testing.T) {
	tests := []struct {
		name     string
		behavior behavior
		want     string
	}{
		{"another issuer", behavior{Document: fields{"issuer": "other"}}, `its issuer is "other"`},
		{"no keys", behavior{Document: fields{"jwks_uri": nil}}, "no https URL for jwks_uri"},
		{"no TLS", behavior{Document: fields{"token_endpoint": "http://a.invalid"}}, "no https URL for token_endpoint"},
		{"a script", behavior{Document: fields{"authorization_endpoint": "javascript:1"}}, "authorization_endpoint"},
		{"an error", responding(testidp.DiscoveryPath, 404, ""), "404"},
		{"too large", responding(testidp.DiscoveryPath, 200, strings.Repeat(" ", 2<<20)), "too large"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			idp := testidp.Start(t)
			idp.Set(test.behavior)

			_, err := sso.New(idp.Settings(), nil).Discover(t.Context())
			expectFailure(t, err, sso.Unavailable, test.want)
		})
	}
}

func TestDiscoveryIsLazyAndFollowsAnOutage(t *testing.T) {
	idp := testidp.Start(t)
	provider := sso.New(idp.Settings(), nil)
	now := time.Now()
	provider.Now = func() time.Time { return now }
	expect.Equal(t, idp.Requests(testidp.DiscoveryPath), 0)
	_, err := provider.Discover(t.Context())
	expect.NoError(t, err)

	idp.Set(responding(testidp.DiscoveryPath, 503, ""))
	now = now.Add(time.Minute)
	for range 3 {
		_, err = provider.Discover(t.Context())
		expectFailure(t, err, sso.Unavailable, "503")
	}
	expect.Equal(t, idp.Requests(testidp.DiscoveryPath), 2)

	idp.Set(behavior{})
	now = now.Add(5 * time.Second)
	_, err = provider.Discover(t.Context())
	expect.NoError(t, err)
}

func TestCallersShareOneRequestToAProviderThatHangs(t *testing.T) {
	idp := testidp.Start(t)
	arrived := make(chan struct{}, 10)
	hang := func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-t.Context().Done()
	}
	idp.Set(behavior{Handlers: map[string]http.HandlerFunc{testidp.DiscoveryPath: hang}})
	provider := sso.New(idp.Settings(), nil)

	for range 5 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		_, err := provider.Discover(ctx)
		cancel()
		expectFailure(t, err, sso.Unavailable, "did not respond in time")
	}
	<-arrived
	expect.Equal(t, idp.Requests(testidp.DiscoveryPath), 1)
}
