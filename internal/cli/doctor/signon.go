package doctor

import (
	"net/url"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth/sso"
)

// checkSignOn returns no findings unless single sign-on is set up.
func (f *facts) checkSignOn() []Finding {
	if f.SignOn == nil {
		return nil
	}
	findings := []Finding{f.checkProvider()}
	if f.SignOn.Metadata != nil {
		findings = append(findings, f.checkPKCE())
	}
	return append(findings, f.checkRedirectURI(), f.checkRoleMapping(), f.checkOwner())
}

func (f *facts) checkProvider() Finding {
	const provider = check("sso provider")
	if f.SignOn.DiscoveryError != nil {
		return provider.problem("Nobody can sign in: %v", f.SignOn.DiscoveryError).
			withRemedy("Check --oidc-issuer, and that this machine can reach it. For a private CA, set --ca-file.")
	}
	return provider.fine("The discovery document of %s is valid. Only a sign-in tests the client id and secret.",
		f.settings.OIDC.Issuer)
}

func (f *facts) checkPKCE() Finding {
	const pkce = check("sso pkce")
	methods := f.SignOn.Metadata.PKCEMethods

	switch {
	case slices.Contains(methods, "S256"):
		return pkce.fine("The provider supports PKCE with S256.")
	case len(methods) == 0:
		return pkce.unknown("The provider does not say whether it supports PKCE. Arauto always sends an S256 challenge.")
	default:
		return pkce.problem("The provider supports PKCE only with %q.", strings.Join(methods, ", ")).
			withRemedy("Turn on the method S256 at the provider.")
	}
}

func (f *facts) checkRedirectURI() Finding {
	const redirect = check("sso redirect")
	const remedy = "Set --public-url to the https address that your staff open."
	address := f.SignOn.RedirectURI
	parsed, err := url.Parse(address)

	switch {
	case f.settings.PublicURL == "":
		return redirect.warning("Without --public-url, the provider sends browsers to %s.", address).withRemedy(remedy)
	case err != nil || !sso.IsSecure(parsed):
		return redirect.problem("The provider would send sign-in codes to %s, without TLS.", address).withRemedy(remedy)
	default:
		return redirect.fine("Register %s at the provider as the redirect URI.", address)
	}
}

func (f *facts) checkRoleMapping() Finding {
	const mapping = check("sso roles")
	roles := f.settings.Roles
	if !roles.MapsAnyone() {
		return mapping.problem("No group and no mail address has a role, so nobody can sign in.").
			withRemedy("Add [oidc.groups] or [oidc.emails] to the settings file.")
	}
	return mapping.fine("Groups with a role: %d, from the claim %s. Mail addresses with a role: %d.",
		len(roles.ByGroup), f.settings.OIDC.GroupsClaim, len(roles.ByEmail))
}

// checkOwner checks that someone can off-board staff.
func (f *facts) checkOwner() Finding {
	const owner = check("owner")

	switch {
	case f.SignOn.MapsOwner:
		return owner.fine("A group or a mail address has every scope.")
	case f.SignOn.HasOwnerKey == nil:
		return owner.unknown("No group and no mail address is an owner. " +
			"The operator keys cannot be checked, because the database is new, unreadable or not yet upgraded.")
	case *f.SignOn.HasOwnerKey:
		return owner.fine("An operator key has every scope. No group and no mail address does.")
	default:
		return owner.problem("No working operator key, no group and no mail address is an owner.").
			withRemedy(`Give a group the role "owner" in [oidc.groups], or run arauto operator-key create.`)
	}
}
