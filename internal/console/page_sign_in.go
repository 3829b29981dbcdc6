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
	// Typed has what the visitor entered in the form, so that it is not lost.
	Typed []typedValue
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

	// Offer the browser's other session as a link. Do not switch to it, because its rights may differ.
	if _, _, err := v.findCaller(v.tokensWithoutTab()); err == nil {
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
	if v.alsoHasOperatorSession() {
		return v.redirect(v.orgPathWithoutTab(v.caller.OwnOrgID()) + "/")
	}

	address := v.signInPath()
	if !v.caller.IsOperator() && v.cameByLink() {
		address += "?portal"
	}
	// The message travels in a cookie that is signed with the session's token. The next page has no session,
	// so the cookie is signed with an empty token.
	v.token = ""
	return v.redirectDone(address, "signed_out")
}
