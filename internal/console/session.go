package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"path"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const sessionCookie = "arauto_session"

func (v *visit) cookie(name string) string {
	if cookie, err := v.request.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name: name, Value: value, Path: "/console", MaxAge: int(lifetime.Seconds()),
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

func withSession(act action) action {
	return func(v *visit) (err error) {
		v.token = v.cookie(sessionCookie)
		if v.caller, err = v.Sessions.Resume(v.ctx, v.token, v.peer()); err != nil {
			return err
		}
		if v.request.Method == http.MethodPost && !hmac.Equal([]byte(v.request.PostFormValue("csrf")), []byte(v.csrf())) {
			return hook.Refuse(hook.CodeForbidden, "the form is from another session")
		}
		if org := v.request.PathValue("org"); org != "" {
			if err := v.Auth.Enter(v.ctx, v.caller, "", hook.OrgName(org)); err != nil {
				return err
			}
		}
		return act(v)
	}
}

// onlyOnce keeps a double click or a reload from making a second webhook, key or secret.
func (v *visit) onlyOnce() error {
	sum := sha256.Sum256([]byte(v.request.URL.Path + v.form.Encode()))
	return v.caller.Idempotent(fmt.Sprintf("console %x", sum), sum)
}

func (v *visit) peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(v.request.RemoteAddr) // net/http sets it from the socket
	return peer.Addr()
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
		return v.renderAs(http.StatusGone, "problem", v.say("console.problem.link"))
	}
	return v.enter(session, err)
}

func (v *visit) enter(session *service.Session, err error) error {
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, session.Token, session.Lifetime)
	if next := path.Clean(v.request.PostFormValue("next")); strings.HasPrefix(next, "/console/") && !strings.ContainsAny(next, `\?`) {
		return v.redirect(next)
	}
	return v.redirect("/console/")
}

func signOut(v *visit) error {
	v.setCookie(sessionCookie, "", -time.Second)
	return v.done(v.Sessions.SignOut(v.ctx, v.caller, v.token), "/console/sign-in", "signed_out")
}

func showHome(v *visit) error {
	switch {
	case v.caller.Org == nil:
		return showOverview(v)
	case v.can(hook.ReadWebhooks):
		return v.redirect(v.base() + "/webhooks")
	default:
		return v.redirect(v.base() + "/events")
	}
}
