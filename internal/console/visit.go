package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const pageSize = 25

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
	form form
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
			return hook.Refuse(hook.CodeTooLarge, "the form is larger than 1 MiB")
		}
		return hook.Refuse(hook.CodeMalformed, "the form is malformed")
	}
	v.form.Values = v.request.Form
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
		_ = v.redirect("/console/sign-in?next=" + url.QueryEscape(v.here()))
		return
	}
	if refusal.RetryAfter > 0 {
		v.w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(refusal.RetryAfter.Seconds())))
	}
	if err := v.renderAs(rest.StatusOf(refusal.Code), "problem", v.explain(refusal)); err != nil {
		http.Error(v.w, "something went wrong", http.StatusInternalServerError)
	}
}

// explain words a refusal in the visitor's language. Where the detail matters, as in a filter, the service's English is quoted.
func (v *visit) explain(refusal *hook.Error) string {
	field := inputOf(refusal)
	switch own := cmp.Or(v.known("console.problem."+string(refusal.Code)), v.known("console.problem."+field)); {
	case own == "", field == "headers":
		return v.say("console.problem.detail", refusal.Detail())
	case refusal.Code == hook.CodeURLRefused && v.locale() == hook.English:
		return v.say("console.problem.detail", refusal.Message)
	default:
		return own
	}
}

// inputOf names the input that a refusal is shown beside.
func inputOf(refusal *hook.Error) string {
	field, _, _ := strings.Cut(refusal.Field, "[")
	group, member, _ := strings.Cut(field, ".")
	if first, isGroup := map[string]string{"oauth2": "token_url", "tls": "client_certificate"}[group]; isGroup {
		return group + "_" + cmp.Or(member, first)
	}
	return group
}

// known returns a message, or "" if there is none with that id.
func (v *visit) known(id string, values ...any) string {
	if text := v.say(id, values...); !strings.HasPrefix(text, "console.") {
		return text
	}
	return ""
}

// refuse shows a form again, with the error beside its field and what was typed kept.
func (v *visit) refuse(err error, show action) error {
	refusal, ok := errors.AsType[*hook.Error](err)
	if !ok || refusal.Cause != nil || refusal.Code == hook.CodeNotFound {
		return err
	}
	v.form.Errors[inputOf(refusal)], v.form.status = v.explain(refusal), rest.StatusOf(refusal.Code)
	return show(v)
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.request, to, http.StatusSeeOther)
	return nil
}

// done ends a change by going to a page that says what was done.
func (v *visit) done(err error, to, what string) error {
	if err != nil {
		return err
	}
	return v.redirect(to + "?done=" + what)
}

func (v *visit) can(right hook.Right) bool {
	return v.caller != nil && v.caller.Key.Authorize(right) == nil
}

// base is the start of the paths in the visit's org.
func (v *visit) base() string {
	if v.caller == nil || v.caller.Org == nil {
		return "/console"
	}
	return fmt.Sprint("/console/orgs/", v.caller.Org.ID)
}

func (v *visit) webhookID() string   { return v.request.PathValue("webhook") }
func (v *visit) webhookPath() string { return v.base() + "/webhooks/" + url.PathEscape(v.webhookID()) }

// number reads a cursor or an id. One that is not a number reads as 0.
func number(text string) int64 {
	parsed, _ := strconv.ParseInt(text, 10, 62)
	return max(0, parsed)
}

// next is the address of the page after one, or "" if there is none.
func next[Item any](v *visit, page store.Page[Item], position func(*Item) string) string {
	if !page.HasMore {
		return ""
	}
	return v.with("after", position(page.Items[len(page.Items)-1]))
}

// with returns the page's address with one parameter changed.
func (v *visit) with(name, value string) string {
	query := v.request.URL.Query()
	query.Set(name, value)
	query.Del("done")
	return v.here() + "?" + query.Encode()
}

// here is a path that shows this page, or for the answer to a POST the nearest one that can.
func (v *visit) here() string {
	switch path := v.request.URL.EscapedPath(); {
	case v.request.Method == http.MethodPost && v.webhookID() != "":
		return v.webhookPath()
	case v.request.Method == http.MethodPost:
		return "/console/"
	case strings.HasPrefix(path, "/console/portal/"):
		return "/console/sign-in"
	default:
		return path
	}
}

var preferences = map[string][]string{"lang": {string(hook.English), string(hook.BrazilianPortuguese)}, "theme": {"light", "dark", "auto"}}

// preference returns what the address chooses, or else what a cookie remembers.
func (v *visit) preference(name string) string {
	for _, chosen := range []string{v.form.Get(name), v.cookie("arauto_" + name)} {
		if slices.Contains(preferences[name], chosen) {
			return chosen
		}
	}
	return ""
}

func (v *visit) keepPreferences() {
	for name := range preferences {
		if v.form.Has(name) {
			v.setCookie("arauto_"+name, v.preference(name), 365*24*time.Hour)
		}
	}
}

var languages = language.NewMatcher([]language.Tag{language.English, language.BrazilianPortuguese})

func (v *visit) locale() hook.Locale {
	if chosen := v.preference("lang"); chosen != "" {
		return hook.Locale(chosen)
	}
	if v.caller != nil && !v.caller.Key.IsOperators() && v.caller.Org.Locale != hook.English {
		return v.caller.Org.Locale
	}
	_, index := language.MatchStrings(languages, v.request.Header.Get("Accept-Language"))
	return hook.Locale(preferences["lang"][index])
}

func (v *visit) say(id string, values ...any) string { return say(v.locale(), id, values...) }
