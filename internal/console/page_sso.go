package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// Single sign-on has two steps. startSSO sends the browser to the provider, and the provider sends it back to
// finishSSO. What the second step needs is in a cookie, so the two steps may reach different nodes.

const (
	ssoPath      = "/console/sso"
	ssoStartPath = ssoPath + "/start"
	// SSOCallbackPath follows the public URL in the redirect URI that the operator registers at the provider.
	SSOCallbackPath = ssoPath + "/callback"

	// ssoCookie holds a [pendingSignIn].
	ssoCookie = "arauto_sso"
	// pendingSignInLifetime is how long a person may take at the provider.
	pendingSignInLifetime = 15 * time.Minute
	// providerStatusTimeout is how long the sign-in page waits for the provider. That page also has the form for a key.
	providerStatusTimeout = 2 * time.Second
)

func (c *console) registerSSORoutes(mux router) {
	mux.Handle("GET "+ssoStartPath, c.serve(withSSO(startSSO)))
	mux.Handle("GET "+SSOCallbackPath, withOneLineError(c.serve(withSSO(finishSSO))))

	mux.Handle("GET "+sso.CommandLoginPath, c.serve(withSSO(openCommandLogin)))
	mux.Handle("GET "+confirmCommandPath, c.serve(withSSO(showCommandLogin)))
	mux.Handle("POST "+confirmCommandPath, c.serve(withSSO(confirmCommandLogin)))
}

// withOneLineError removes the line breaks that Entra ID puts into the parameter error_description.
// The console would otherwise reject the address, and hide the provider's error.
func withOneLineError(next http.Handler) http.Handler {
	const parameter = "error_description"

	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		if query.Has(parameter) {
			query.Set(parameter, strings.Join(strings.Fields(query.Get(parameter)), " "))
			request = request.Clone(request.Context())
			request.URL.RawQuery = query.Encode()
		}
		next.ServeHTTP(w, request)
	})
}

// withSSO wraps an action that needs a provider. It shows a failed sign-in on the sign-in page.
func withSSO(act action) action {
	return func(v *visit) error {
		if v.SSO == nil {
			return v.renderProblem(http.StatusNotFound, explanation{Text: v.translate("sso.off")})
		}

		err := act(v)
		if failure, isFailure := errors.AsType[*sso.Error](err); isFailure {
			return v.showSSOFailure(failure)
		}
		if errors.Is(err, service.ErrNoRole) {
			return v.showSignInProblem(http.StatusForbidden, explanation{Text: v.translate("sso.no_role")})
		}
		if errors.Is(err, service.ErrBarred) {
			return v.showSignInProblem(http.StatusForbidden, explanation{Text: v.translate("sso.barred")})
		}
		return err
	}
}

func (v *visit) showSSOFailure(failure *sso.Error) error {
	// A stale tab or a stranger's link is not a fault that the operator could fix.
	if failure.Reason != sso.NotStarted {
		v.Log.Warn("single sign-on failed", "reason", failure.Reason, "error", failure.Error())
	}

	status := http.StatusForbidden
	if failure.Reason == sso.Unavailable {
		status = http.StatusServiceUnavailable
	}
	return v.showSignInProblem(status, v.explainSSO(failure))
}

func (v *visit) explainSSO(failure *sso.Error) explanation {
	return explanation{Text: v.translate("sso." + string(failure.Reason)), Detail: failure.Detail}
}

func (v *visit) showSignInProblem(status int, problem explanation) error {
	// The page links to its own address, to change the language. That address must not have the provider's code.
	v.request = v.request.Clone(v.ctx)
	v.request.URL = &url.URL{Path: "/console/sign-in"}

	offer := &ssoOffer{Address: v.PublicURL + ssoStartPath, Problem: &problem}
	return v.renderWithStatus(status, signInPage{SSO: offer})
}

// ssoOffer is the part of the sign-in page that is for staff.
type ssoOffer struct {
	// Address starts a sign-in. It has the public URL's host, because the provider sends the browser back to that
	// host, and the cookie must be there.
	Address string
	// Problem is nil unless a sign-in has failed or would fail.
	Problem *explanation
}

// offerSSO returns nil if single sign-on is not set up.
func (v *visit) offerSSO() *ssoOffer {
	if v.SSO == nil {
		return nil
	}
	offer := &ssoOffer{Address: v.PublicURL + ssoStartPath}

	ctx, cancel := context.WithTimeout(v.ctx, providerStatusTimeout)
	defer cancel()
	_, err := v.SSO.Discover(ctx)
	if failure, isFailure := errors.AsType[*sso.Error](err); isFailure {
		offer.Problem = new(v.explainSSO(failure))
	}
	return offer
}

// pendingSignIn is a sign-in that waits for the provider's response.
type pendingSignIn struct {
	secrets sso.Secrets
	// command is nil unless the session is for "arauto login".
	command *sso.CommandLogin
}

func (p pendingSignIn) encode() string {
	values := url.Values{}
	if p.command != nil {
		values = p.command.Query()
	}
	values.Set("sso_state", p.secrets.State)
	values.Set("sso_nonce", p.secrets.Nonce)
	values.Set("sso_verifier", p.secrets.Verifier)
	return values.Encode()
}

// decodePendingSignIn returns the zero value for a cookie that is missing or damaged. No response matches that value.
func decodePendingSignIn(cookie string) pendingSignIn {
	values, err := url.ParseQuery(cookie)
	if err != nil {
		return pendingSignIn{}
	}
	secrets := sso.Secrets{
		State:    values.Get("sso_state"),
		Nonce:    values.Get("sso_nonce"),
		Verifier: values.Get("sso_verifier"),
	}
	if !values.Has("port") {
		return pendingSignIn{secrets: secrets}
	}

	command, err := sso.ParseCommandLogin(values)
	if err != nil {
		return pendingSignIn{}
	}
	return pendingSignIn{secrets: secrets, command: command}
}

func startSSO(v *visit) error {
	providerAddress, err := v.beginSignIn(nil)
	if err != nil {
		return err
	}
	return v.redirect(providerAddress)
}

// beginSignIn stores a new sign-in in the browser, and returns the provider's address for it. The command may be nil.
func (v *visit) beginSignIn(command *sso.CommandLogin) (string, error) {
	pending := pendingSignIn{secrets: sso.NewSecrets(), command: command}
	providerAddress, err := v.SSO.Start(v.ctx, pending.secrets, v.PublicURL+SSOCallbackPath)
	if err != nil {
		return "", err
	}
	v.setCookie(v.BasePath+ssoPath, ssoCookie, pending.encode(), pendingSignInLifetime)
	return providerAddress, nil
}

func finishSSO(v *visit) error {
	pending := decodePendingSignIn(v.cookie(ssoCookie))
	response := v.request.URL.Query()
	// A response that belongs to another sign-in must not cancel the one that is under way.
	if response.Get("state") == pending.secrets.State {
		v.deleteCookie(v.BasePath+ssoPath, ssoCookie)
	}

	person, err := v.SSO.Finish(v.ctx, pending.secrets, v.PublicURL+SSOCallbackPath, response)
	if err != nil {
		return err
	}

	err = v.admitPerson(person, pending.command)
	if errors.Is(err, service.ErrNoRole) || errors.Is(err, service.ErrBarred) {
		v.logRejection(person, err)
	}
	return err
}

// admitPerson starts a session in the browser, or else sends a login code to the given command.
func (v *visit) admitPerson(person *hook.Identity, command *sso.CommandLogin) error {
	if command != nil {
		code, err := v.Staff.StartCommandLogin(v.ctx, *person, command.Challenge, v.clientAddress())
		if err != nil {
			return err
		}
		return v.redirect(command.ReturnAddress(code))
	}

	// A staff member's session belongs to no tab, so its token needs no prefix.
	session, err := v.Staff.SignIn(v.ctx, *person, "", v.clientAddress())
	if err != nil {
		return err
	}
	return v.startSession(session)
}

// logRejection shows the operator what the provider sent, which is what the settings must match.
func (v *visit) logRejection(person *hook.Identity, reason error) {
	v.Log.Warn("a person was not let in",
		"reason", reason.Error(),
		"subject", hook.Printable(person.Subject, hook.MaxNameBytes),
		"verified_email", hook.Printable(person.VerifiedEmail, hook.MaxNameBytes),
		"groups", hook.Printable(strings.Join(person.Groups, ", "), hook.MaxDescriptionBytes),
	)
}
