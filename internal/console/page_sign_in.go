package console

import (
	"net/http"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// signInPage asks for an API key.
type signInPage struct{}

func (signInPage) templateName() string { return "sign-in" }

func showSignIn(v *visit) error {
	return v.render(signInPage{})
}

func signIn(v *visit) error {
	key := strings.TrimSpace(v.request.PostFormValue("key"))
	session, err := v.Sessions.SignIn(v.ctx, key, v.clientAddress())
	code := hook.CodeOf(err)
	if code == hook.CodeUnauthenticated || code == hook.CodeForbidden || code == hook.CodeRateLimited {
		v.form.addError("key", v.translate("sign_in.rejected"), http.StatusForbidden)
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

	session, err := v.Sessions.Redeem(v.ctx, v.request.PathValue("token"), v.clientAddress())
	if hook.CodeOf(err) == hook.CodeNotFound {
		return v.renderProblem(http.StatusGone, v.translate("problem.link"))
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
		return v.redirect(v.base() + "/")
	}

	// The sign-in page has no session, so it can only verify an outcome that is signed with no token.
	v.token = ""
	return v.redirectDone(v.signInPath(), "signed_out")
}
