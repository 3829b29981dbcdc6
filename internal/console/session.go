package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// The operator's session is in one cookie. Each org's is in a cookie of that org's pages alone, so that two tabs can be in two orgs.
const (
	operatorCookie, orgCookie = "arauto_session", "arauto_org"
	// latestCookie has the org of the latest sign-in, or 0 for the operator, and returnCookie the page to go back to after the next.
	latestCookie, returnCookie = "arauto_latest", "arauto_return"
	// supersededCookie goes with an org's, and tells which session of the operator's the browser had at that sign-in.
	supersededCookie = "arauto_superseded"
)

func (v *visit) cookie(name string) string {
	if cookie, err := v.request.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie removes it if the lifetime is negative.
func (v *visit) setCookie(path, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name: name, Value: value, Path: path, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: strings.HasPrefix(v.PublicURL, "https://"), SameSite: http.SameSiteLaxMode,
	}
	// In another site's frame a browser keeps only a cookie that is partitioned by that site.
	if cookie.Secure && len(v.Brand.frameOrigins) > 0 {
		cookie.SameSite, cookie.Partitioned = http.SameSiteNoneMode, true
	}
	http.SetCookie(v.w, cookie)
}

// csrf is what a form must send back. Only someone who can read the session's pages knows it.
func (v *visit) csrf() string { return fmt.Sprintf("%x", sha256.Sum256([]byte("csrf "+v.token))) }

func (v *visit) operatorFingerprint() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte("fingerprint "+v.cookie(operatorCookie))))
}

// resume takes, where the browser has both the operator's session and this org's, the later one.
func (v *visit) resume() (err error) {
	tokens := []string{v.cookie(orgCookie), v.cookie(operatorCookie)}
	if v.cookie(supersededCookie) != v.operatorFingerprint() {
		slices.Reverse(tokens)
	}
	err = hook.Errorf(hook.CodeUnauthenticated, "there is no session")
	for _, token := range tokens {
		if token != "" && hook.CodeOf(err) == hook.CodeUnauthenticated {
			v.caller, err = v.Sessions.Resume(v.ctx, token, v.peer())
			v.token = token
		}
	}
	if err == nil && !strings.HasSuffix(v.request.Pattern, "/sign-out") {
		_, err = v.RateLimits.Spend(v.ctx, v.caller)
	}
	org := hook.OrgName(v.request.PathValue("org"))
	if org.IsBareNumber() {
		org = org.Explicit() // The console writes its own addresses, and the number in them is always the id.
	}
	if err == nil && org != "" {
		err = v.Auth.Enter(v.ctx, v.caller, "", org)
	}
	if err == nil && org != "" && v.caller.IsOperator() { // as it is now, and not as the node remembers it
		v.caller.Org, err = v.Orgs.Get(v.ctx, v.caller, org)
	}
	return err
}

func withAnySession(act action) action {
	return func(v *visit) error {
		if err := v.resume(); err != nil && hook.CodeOf(err) != hook.CodeUnauthenticated {
			return err
		}
		return act(v)
	}
}

func withSession(act action) action {
	return func(v *visit) error {
		if err := v.resume(); err != nil {
			return err
		}
		if !v.isPost() {
			return act(v)
		}
		if !hmac.Equal([]byte(v.request.PostFormValue("csrf")), []byte(v.csrf())) {
			return v.renderProblem(http.StatusForbidden, v.say("console.problem.other_session"))
		}
		// A form that is sent twice acts once, and one that was filled in before someone else's change does not undo that.
		sum := sha256.Sum256([]byte(v.request.URL.Path + v.form.Encode()))
		v.caller.Versions = v.form.Values["version"]
		if err := v.caller.Idempotent(fmt.Sprintf("console %x", sum), sum); err != nil {
			return err
		}
		return act(v)
	}
}

func (v *visit) peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(v.request.RemoteAddr) // the socket's, or the one that a trusted proxy named
	return peer.Addr()
}

// askToSignIn remembers the page, for whichever way in comes next.
func (v *visit) askToSignIn() error {
	if !v.isRefresh() {
		v.setCookie(v.root, returnCookie, url.QueryEscape(v.origin()), time.Hour)
	}
	return v.redirect(v.root + "/sign-in")
}

func showSignIn(v *visit) error { return v.render("sign-in", none{}) }

func signIn(v *visit) error {
	session, err := v.Sessions.SignIn(v.ctx, strings.TrimSpace(v.request.PostFormValue("key")), v.peer())
	if code := hook.CodeOf(err); code == hook.CodeUnauthenticated || code == hook.CodeForbidden || code == hook.CodeRateLimited {
		v.form.Errors["key"], v.form.status = v.say("console.sign_in.refused"), http.StatusForbidden
		return showSignIn(v)
	}
	return v.enter(session, err)
}

func redeem(v *visit) error {
	if v.request.Method == http.MethodHead { // a link checker, which must not use the link up
		return nil
	}
	session, err := v.Sessions.Redeem(v.ctx, v.request.PathValue("token"), v.peer())
	if hook.CodeOf(err) == hook.CodeNotFound {
		return v.renderProblem(http.StatusGone, v.say("console.problem.link"))
	}
	return v.enter(session, err)
}

func (v *visit) enter(session *service.Session, err error) error {
	if err == nil {
		v.caller, err = v.Sessions.Resume(v.ctx, session.Token, v.peer())
	}
	if err != nil {
		return err
	}
	v.setCookie(v.base(), v.sessionCookie(), session.Token, session.Lifetime)
	if !v.caller.IsOperator() {
		v.setCookie(v.base(), supersededCookie, v.operatorFingerprint(), session.Lifetime)
	}
	v.setCookie(v.root, latestCookie, fmt.Sprint(v.caller.OwnOrgID()), session.Lifetime)
	v.setCookie(v.root, returnCookie, "", -time.Second)
	if back, _ := url.QueryUnescape(v.cookie(returnCookie)); isUnder(v.base(), back) {
		return v.redirect(back)
	}
	return v.redirect(v.home())
}

func (v *visit) sessionCookie() string {
	if v.caller.IsOperator() {
		return operatorCookie
	}
	return orgCookie
}

func signOut(v *visit) error {
	err := v.Sessions.SignOut(v.ctx, v.caller.WithoutIdempotency(), v.token)
	if v.caller.IsOperator() {
		v.caller.Org = nil
	}
	v.setCookie(v.base(), v.sessionCookie(), "", -time.Second)
	v.setCookie(v.root, latestCookie, "", -time.Second)
	if err == nil && v.hidesOperator() {
		return v.redirect(v.base() + "/")
	}
	v.token = ""
	return v.done(err, v.root+"/sign-in", "signed_out")
}

// hidesOperator reports whether the visit is in a customer's session, in a browser that has the operator's too.
func (v *visit) hidesOperator() bool {
	return v.caller != nil && !v.caller.IsOperator() && v.cookie(operatorCookie) != ""
}

// home is the first page of the visit's org, or the operator's.
func (v *visit) home() string {
	switch {
	case v.caller == nil, v.caller.Org == nil:
		return v.root + "/"
	case v.can(auth.ReadWebhooks):
		return v.base() + "/webhooks"
	}
	return v.base() + "/events"
}

func showOrgHome(v *visit) error { return v.redirect(v.home()) }

func showHome(v *visit) error {
	err := v.resume()
	switch latest := number(v.cookie(latestCookie)); {
	case hook.CodeOf(err) == hook.CodeUnauthenticated && latest != 0:
		return v.redirect(fmt.Sprint(v.root, "/orgs/", latest, "/"))
	case err != nil:
		return err
	case v.caller.Org != nil:
		return v.redirect(v.home())
	}
	return showOverview(v)
}
