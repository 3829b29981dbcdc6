package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/format/locale"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

type none struct{}

// field is what the templates of inputs take.
type field struct {
	Name, Label, Hint, Value, Error string
	// Labels are those of the choices that have no message.
	Labels  map[string]string
	Choices []string
}

// page is what every template gets.
type page struct {
	Data    any
	Form    form
	Pager   pager
	Outcome outcome
	Brand   *Brand
	Org     *hook.Org
	Locale  hook.Locale
	// Address is where the live parts are fetched from, unless the page is a refusal.
	Address                                      string
	Theme, Section, Root, Base, Home, CSRF, Once string
	// Posted is set on the answer to a form, which cannot be asked for again.
	SignedIn, Posted, HidesOperator                  bool
	Operates, Manages, ManagesKeys, Webhooks, Events bool
	Holds                                            []*hook.Hold
	With                                             func(name string, values ...string) string
}

// HasOwnHold reports whether the org is held in its own name, whatever holds all orgs.
func (p *page) HasOwnHold() bool {
	return slices.ContainsFunc(p.Holds, func(hold *hook.Hold) bool { return hold.OrgID != 0 })
}

// link is an entry of the menu.
type link struct {
	Address, Name string
	IsCurrent     bool
}

// Link is to a section of the org. Its text is the message console.nav.NAME.
func (p *page) Link(name string) link { return link{p.Base + "/" + name, name, p.Section == name} }

// OperatorLink is to a section about all orgs.
func (p *page) OperatorLink(name string) link {
	return link{p.Root + "/" + strings.TrimSuffix(name, "overview"), name, p.Org == nil && cmp.Or(p.Section, "overview") == name}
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
	section, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(v.here(), v.base()), "/"), "/")
	shown := &page{
		Data: data, Form: v.form, Pager: v.pager, Outcome: v.takeOutcome(), Brand: v.Brand, Locale: v.locale(), Theme: cmp.Or(v.preference("theme"), "auto"),
		Section: strings.NewReplacer("new-webhook", "webhooks", "publish", "events").Replace(section), Root: v.root, Base: v.base(), Home: v.home(), CSRF: v.csrf(), Once: rand.Text(),
		Posted: v.isPost(), SignedIn: v.caller != nil, HidesOperator: v.hidesOperator(), With: v.with,
		Operates: v.can(auth.Operate), Manages: v.can(auth.Manage), ManagesKeys: v.can(auth.ManageKeys), Webhooks: v.can(auth.ReadWebhooks), Events: v.can(auth.ReadEvents),
	}
	if v.caller != nil {
		shown.Org = v.caller.Org
		shown.Holds, _ = v.Holds.Notice(v.ctx, v.caller) // a page that says that the database is down must still render
	}
	if status == http.StatusOK && !v.isPost() {
		shown.Address = v.origin()
	}
	var html bytes.Buffer
	if err := v.pages()[shown.Locale][name].ExecuteTemplate(&html, "layout", shown); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // fails only when the visitor has gone
	return nil
}

// say returns a message whose {{.A}}, {{.B}} and {{.C}} are the values.
func say(in hook.Locale, id string, values ...any) string {
	values = append(values, "", "", "")
	id = strings.Replace(id, ".description", ".about", 1) // the message files reserve that word
	return locale.Text(in, id, struct{ A, B, C any }{values[0], values[1], values[2]})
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
