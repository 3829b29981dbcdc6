package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/locale"
)

type none struct{}

type form struct {
	url.Values
	Errors map[string]string // by field; "" is the form's as a whole
	status int
}

// Ticked reports whether a field has a value among its several.
func (f form) Ticked(name, value string) bool { return slices.Contains(f.Values[name], value) }

// words splits a field at spaces, line breaks, commas and semicolons.
func (f form) words(name string) []string {
	return strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(f.Get(name)))
}

// Refused reports whether a field whose name has one of the prefixes has an error.
func (f form) Refused(prefixes ...string) bool {
	for name := range f.Errors {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return true
		}
	}
	return false
}

// field is what the templates of inputs take.
type field struct {
	Name, Label, Hint, Value, Error string
	Choices                         []string
}

// page is what every template gets.
type page struct {
	Data any
	Form form

	Brand                                           *Brand
	Org                                             *hook.Org
	Locale                                          hook.Locale
	Theme, Section, Address, Base, Done, CSRF, Once string
	// Posted is set on the answer to a form, which cannot be asked for again.
	SignedIn, Posted                                 bool
	Operates, Manages, ManagesKeys, Webhooks, Events bool
	Holds                                            []*hook.Hold
	With                                             func(name, value string) string
}

// Field describes an input. Its label and hint are the messages console.field.NAME and NAME_hint.
func (p *page) Field(name string, choices ...string) field {
	hint := say(p.Locale, "console.field."+name+"_hint")
	if strings.HasPrefix(hint, "console.") {
		hint = ""
	}
	return field{Name: name, Label: say(p.Locale, "console.field."+name), Hint: hint, Value: p.Form.Get(name), Error: p.Form.Errors[name], Choices: choices}
}

// button is a form that is nothing but its button.
type button struct {
	Page                *page
	Action, Name, Class string
}

// Button posts to a path. Its text is the message console.do.NAME; one of the class danger asks console.confirm.NAME first.
func (p *page) Button(action, name, class string) button { return button{p, action, name, class} }

func (v *visit) render(name string, data any) error {
	return v.renderAs(cmp.Or(v.form.status, http.StatusOK), name, data)
}

func (v *visit) renderAs(status int, name string, data any) error {
	section, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(v.request.URL.Path, v.base()), "/"), "/")
	shown := &page{
		Data: data, Form: v.form, Brand: v.Brand, Locale: v.locale(), Theme: cmp.Or(v.preference("theme"), "auto"),
		Section: strings.Replace(section, "new-webhook", "webhooks", 1), Address: v.refreshAddress(), Base: v.base(), CSRF: v.csrf(), Once: rand.Text(),
		Posted: v.request.Method == http.MethodPost, SignedIn: v.caller != nil, With: v.with,
		Operates: v.can(hook.Operate), Manages: v.can(hook.Manage), ManagesKeys: v.can(hook.ManageKeys), Webhooks: v.can(hook.ReadWebhooks), Events: v.can(hook.ReadEvents),
	}
	if v.caller != nil {
		shown.Org = v.caller.Org
		shown.Holds, _ = v.Holds.Notice(v.ctx, v.caller) // a page that says that the database is down must still render
	}
	// Only a known message is shown, so that a link cannot put words on the page.
	shown.Done = v.known("console.done."+v.form.Get("done"), number(v.form.Get("count")))
	var html bytes.Buffer
	if err := v.pages()[shown.Locale][name].ExecuteTemplate(&html, "layout", shown); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // fails only when the visitor has gone
	return nil
}

// say returns a message whose {{.A}} and {{.B}} are the values.
func say(in hook.Locale, id string, values ...any) string {
	values = append(values, "", "")
	id = strings.Replace(id, ".description", ".about", 1) // the message files reserve that word
	return locale.Text(in, id, struct{ A, B any }{values[0], values[1]})
}

// parsePages compiles each page once for each language.
func parsePages() map[hook.Locale]map[string]*template.Template {
	pages := map[hook.Locale]map[string]*template.Template{}
	paths, _ := fs.Glob(files, "pages/*.html")
	for _, in := range []hook.Locale{hook.English, hook.BrazilianPortuguese} {
		layout := template.Must(template.New("").Funcs(functions(in)).ParseFS(files, "pages/*.tmpl"))
		pages[in] = map[string]*template.Template{}
		for _, file := range paths {
			pages[in][strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, file))
		}
	}
	return pages
}

// refreshAddress is where a page's live parts are fetched from.
func (v *visit) refreshAddress() string {
	if v.webhookID() == "" {
		return v.request.URL.RequestURI()
	}
	return v.here() + "?" + v.request.URL.RawQuery
}
