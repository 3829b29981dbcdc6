package console

import (
	"net/http"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// signInPage says how to start a session.
type signInPage struct {
	// NeedsLink says that the visitor came by a portal link, and so has no API key.
	NeedsLink bool
	// HasEnded says that the page is shown in place of one whose session has ended.
	HasEnded bool
	// OtherSession is the address of the same page in another session of this browser, or "" if there is none.
	OtherSession string
	Typed        []typedValue
	// SSO is nil if the page does not offer single sign-on.
	SSO *ssoOffer
}

func (signInPage) templateName() string { return "sign-in" }

func showSignIn(v *visit) error {
	return v.render(v.newSignInPage(v.form.Has("portal")))
}

func (v *visit) newSignInPage(needsLink bool) signInPage {
	if needsLink {
		return signInPage{NeedsLink: true}
	}
	return signInPage{SSO: v.offerSSO()}
}

func showEndedSession(v *visit) error {
	page := v.newSignInPage(v.cameByLink())
	page.HasEnded = true
	page.Typed = v.typedValues()

	// The visitor must choose another session, because its rights may differ.
	if _, _, err := v.findCaller(v.sharedSessionTokens()); err == nil {
		page.OtherSession = withoutTab(v.pageAddress())
	}
	return v.renderWithStatus(http.StatusForbidden, page)
}

func signIn(v *visit) error {
	key := strings.TrimSpace(v.request.PostFormValue("key"))
	session, err := v.Sessions.SignIn(v.ctx, key, v.newTokenPrefix(byKey), v.clientAddress())
	code := hook.CodeOf(err)
	if code == hook.CodeUnauthenticated || code == hook.CodeForbidden || code == hook.CodeRateLimited {
		v.form.addError("key", explanation{Text: v.translate("sign_in.rejected")}, http.StatusForbidden)
		return showSignIn(v)
	}
	if err != nil {
		return err
	}
	return v.startSession(session)
}

func redeemPortalLink(v *visit) error {
	// A link works only once, so a link checker's request must not use it.
	if v.request.Method == http.MethodHead {
		return nil
	}

	session, err := v.Sessions.Redeem(v.ctx, v.request.PathValue("token"), v.newTokenPrefix(byLink), v.clientAddress())
	if hook.CodeOf(err) == hook.CodeNotFound {
		return v.renderProblem(http.StatusGone, explanation{Text: v.translate("problem.link")})
	}
	if err != nil {
		return err
	}
	return v.startSession(session)
}

func signOut(v *visit) error {
	// The browser forgets the session even if the database cannot end it.
	v.deleteSessionCookies()
	if err := v.Sessions.SignOut(v.ctx, v.caller.WithoutIdempotency(), v.token); err != nil {
		return err
	}

	// An operator who leaves a customer's session continues in the same org, as the operator.
	if v.hidesOperator() {
		return v.redirect(v.sharedOrgPath(v.caller.OwnOrgID()) + "/")
	}

	address := v.signInPath()
	if !v.caller.IsOperator() && v.cameByLink() {
		address += "?portal"
	}
	// The sign-in page has no session, so it can only verify an outcome that is signed with no token.
	v.token = ""
	return v.redirectDone(address, "signed_out")
}
