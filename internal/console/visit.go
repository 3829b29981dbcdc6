package console

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// visit is one request.
type visit struct {
	*console
	w       http.ResponseWriter
	request *http.Request
	ctx     context.Context
	// caller is nil on the pages that need no session.
	caller *service.Caller
	token  string
	// form holds the query or the posted fields, and what was wrong with them.
	form     form
	pager    pager
	language hook.Locale
}

func (c *console) serve(act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request.Body = http.MaxBytesReader(w, request.Body, 1<<20)
		v := &visit{console: c, w: w, request: request, ctx: request.Context(), form: form{Errors: map[string]string{}}}
		err := v.read()
		if err == nil {
			v.keepPreferences()
			err = act(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

func (v *visit) read() error {
	if err := v.request.ParseForm(); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return hook.Errorf(hook.CodeTooLarge, "the form is larger than 1 MiB")
		}
		return hook.Errorf(hook.CodeMalformed, "the form is malformed")
	}
	v.form.Values = v.request.Form
	for _, values := range v.form.Values {
		for i := range values { // a browser sends every line break as CRLF
			values[i] = strings.ReplaceAll(values[i], "\r\n", "\n")
		}
	}
	query, _ := url.QueryUnescape(v.request.URL.RawQuery)
	return hook.CheckParameter("the address", v.request.URL.Path+query)
}

func (v *visit) fail(err error) {
	refusal, ok := errors.AsType[*hook.Error](err)
	if !ok {
		refusal = &hook.Error{Code: hook.CodeInternal, Message: "something went wrong", Cause: err}
	}
	if refusal.Cause != nil && v.ctx.Err() == nil {
		v.Log.Error("page failed", "route", v.request.Pattern, "error", refusal.Cause)
	}
	if refusal.Code == hook.CodeUnauthenticated {
		_ = v.askToSignIn()
		return
	}
	if refusal.RetryAfter > 0 {
		v.w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(refusal.RetryAfter.Seconds())))
	}
	if err := v.renderProblem(rest.StatusOf(refusal.Code), v.explain(refusal)); err != nil {
		http.Error(v.w, "something went wrong", http.StatusInternalServerError)
	}
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.request, to, http.StatusSeeOther)
	return nil
}

func (v *visit) can(right auth.Right) bool {
	return v.caller != nil && v.caller.Can(right)
}

func (v *visit) webhookID() string   { return v.request.PathValue("webhook") }
func (v *visit) webhookPath() string { return v.base() + "/webhooks/" + url.PathEscape(v.webhookID()) }

// number reads a cursor or an id. One that is not a number reads as 0.
func number(text string) int64 {
	parsed, _ := strconv.ParseInt(text, 10, 62)
	return max(0, parsed)
}

func (v *visit) isPost() bool { return v.request.Method == http.MethodPost }

// isRefresh reports whether the script is asking, for a page that is already shown.
func (v *visit) isRefresh() bool { return v.request.Header.Get("Arauto-Refresh") != "" }

// base is the start of the paths in the visit's org.
func (v *visit) base() string {
	if v.caller == nil || v.caller.Org == nil {
		return v.root
	}
	return fmt.Sprint(v.root, "/orgs/", v.caller.Org.ID)
}

// here is the page's path as the browser sees it.
func (v *visit) here() string {
	if v.request.PathValue("token") != "" {
		return v.root + "/sign-in"
	}
	return v.BasePath + v.request.URL.EscapedPath()
}

// with returns the page's address with one parameter changed.
func (v *visit) with(name string, values ...string) string {
	query := v.request.URL.Query()
	query[name] = values
	return v.here() + "?" + query.Encode()
}

// referrer is the console's page that the visitor came from, or else the first.
func (v *visit) referrer() string {
	if from, err := url.Parse(v.request.Referer()); err == nil && isUnder(v.root, from.RequestURI()) {
		return from.RequestURI()
	}
	return v.home()
}

// origin is the address of this page, or of the one that posted this form.
func (v *visit) origin() string {
	if v.isPost() {
		return v.referrer()
	}
	return v.BasePath + v.request.URL.RequestURI()
}

func isUnder(base, address string) bool {
	page, _, _ := strings.Cut(address, "?")
	return strings.HasPrefix(path.Clean(page), base+"/") && !strings.Contains(page, `\`) && !strings.HasPrefix(page, "//")
}
