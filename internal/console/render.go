package console

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// pageData is the data of one page. Each page has its own type, which names the template that shows it.
type pageData interface {
	// templateName returns NAME for the template pages/NAME.html.
	templateName() string
}

// templateKey identifies a page's template in one language.
type templateKey struct {
	locale hook.Locale
	name   string
}

// pageTemplates parses the templates on first use, so that no command waits for them when it starts.
var pageTemplates = sync.OnceValue(parseTemplates)

// parseTemplates parses each page once for each language. It panics if an embedded template has a mistake.
func parseTemplates() map[templateKey]*template.Template {
	pageFiles, _ := fs.Glob(files, "pages/*.html") // Glob fails only on a malformed pattern.

	templates := map[templateKey]*template.Template{}
	for _, in := range locales {
		parts := template.Must(template.New("").Funcs(templateFuncs(in)).ParseFS(files, "parts/*.html"))
		for _, file := range pageFiles {
			key := templateKey{locale: in, name: strings.TrimSuffix(path.Base(file), ".html")}
			clone := template.Must(parts.Clone())
			templates[key] = template.Must(clone.ParseFS(files, file))
		}
	}
	return templates
}

// render responds with a page. If the form has an error, the response has that error's status.
func (v *visit) render(data pageData) error {
	return v.renderWithStatus(cmp.Or(v.form.status, http.StatusOK), data)
}

func (v *visit) renderWithStatus(status int, data pageData) error {
	name := data.templateName()
	pageTemplate := pageTemplates()[templateKey{locale: v.locale, name: name}]

	// The page is buffered, so that an error page can still replace it if the template fails.
	var html bytes.Buffer
	if err := pageTemplate.ExecuteTemplate(&html, "layout", v.newView(status, data)); err != nil {
		return fmt.Errorf("render the page %q: %w", name, err)
	}

	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // This fails only if the visitor has gone.
	return nil
}
