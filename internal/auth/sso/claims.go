package sso

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// claims are the members of an ID token or of a userinfo response. It is a map, because a setting names one of them.
type claims map[string]json.RawMessage

func (c claims) has(name string) bool {
	return c[name] != nil && string(c[name]) != "null"
}

// text returns "" for a claim that is missing or is not a string.
func (c claims) text(name string) string {
	var text string
	if err := json.Unmarshal(c[name], &text); err != nil {
		return ""
	}
	return text
}

// isTrue also accepts the string "true", which some providers send.
func (c claims) isTrue(name string) bool {
	return string(c[name]) == "true" || c.text(name) == "true"
}

// list reads a claim that is a list of strings. A single string, such as Google's hd, is a list of one.
func (c claims) list(name string) ([]string, error) {
	if !c.has(name) {
		return nil, nil
	}
	if single := c.text(name); single != "" {
		return []string{single}, nil
	}

	var items []string
	if err := json.Unmarshal(c[name], &items); err != nil {
		return nil, newError(Untrusted, "the claim %s is neither a name nor a list of names", name)
	}
	return items, nil
}

// isLeftOut reports whether the provider says that a claim exists, but did not send it.
// Entra ID does that with the groups of a person who has more than 200.
func (c claims) isLeftOut(name string) bool {
	if c.has(name) {
		return false
	}
	if name == "groups" && c.isTrue("hasgroups") {
		return true
	}

	var elsewhere claims
	if err := json.Unmarshal(c["_claim_names"], &elsewhere); err != nil {
		return false
	}
	return elsewhere.has(name)
}

func (c claims) hasEmailStatus() bool { return c.has("email") && c.has("email_verified") }

const googleIssuer = "https://accounts.google.com"

// verifiedEmail returns "" unless the provider says that the address is the person's.
func (c claims) verifiedEmail(issuer string) string {
	email := c.text("email")
	if !c.isTrue("email_verified") {
		return ""
	}
	// A personal Google account can have any address, and stays verified after its owner has lost the mailbox.
	// Only an address in Gmail or in a Workspace domain, which hd names, is under Google's control.
	if issuer == googleIssuer && c.text("hd") == "" && !strings.HasSuffix(email, "@gmail.com") {
		return ""
	}
	return email
}

func (c claims) displayName() string { return cmp.Or(c.text("name"), c.text("preferred_username")) }

// identify reads a person from a verified ID token. It asks the userinfo endpoint for the claims that the token lacks.
func (p *Provider) identify(
	ctx context.Context, found *discovery, tokens *oauth2.Token, idToken *oidc.IDToken,
) (*hook.Identity, error) {
	var inToken claims
	if err := idToken.Claims(&inToken); err != nil {
		return nil, newError(Untrusted, "the ID token's claims cannot be read").withCause(err)
	}
	groupsClaim := p.settings.GroupsClaim
	if inToken.isLeftOut(groupsClaim) {
		return nil, newError(TooManyGroups, "the ID token has a groups overage in place of the claim %s; "+
			"have the provider send only the groups that are assigned to the application", groupsClaim)
	}

	var inUserInfo claims
	isComplete := inToken.has(groupsClaim) && inToken.hasEmailStatus()
	if !isComplete && found.Metadata.UserInfoEndpoint != "" {
		var err error
		inUserInfo, err = readUserInfo(ctx, found, tokens, idToken.Subject)
		if err != nil {
			return nil, err
		}
	}

	groupsSource := inToken
	if !inToken.has(groupsClaim) {
		groupsSource = inUserInfo
	}
	groups, err := groupsSource.list(groupsClaim)
	if err != nil {
		return nil, err
	}

	// The address and email_verified come from one source, so that one address never gets the status of another.
	emailSource := inToken
	if !inToken.hasEmailStatus() {
		emailSource = inUserInfo
	}
	return &hook.Identity{
		Issuer:        p.settings.Issuer,
		Subject:       idToken.Subject,
		Name:          cmp.Or(inToken.displayName(), inUserInfo.displayName()),
		VerifiedEmail: emailSource.verifiedEmail(p.settings.Issuer),
		Groups:        groups,
	}, nil
}

func readUserInfo(ctx context.Context, found *discovery, tokens *oauth2.Token, subject string) (claims, error) {
	response, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, requestError("userinfo endpoint", err)
	}
	if response.Subject != subject {
		return nil, newError(Untrusted, "the userinfo response has another sub than the ID token")
	}

	var read claims
	if err := response.Claims(&read); err != nil {
		return nil, requestError("userinfo endpoint", err)
	}
	return read, nil
}
