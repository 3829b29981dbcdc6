// Package console serves the pages at /console. Like the API, it only translates
// HTTP into calls of the services, which decide what a session may see and do.
package console

import (
	"cmp"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"embed"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
)

//go:embed pages assets
var files embed.FS

// Options are what the console works with.
type Options struct {
	Services       *service.Services
	Profiles       profile.Set
	DefaultProfile string
	// OfferedProfiles are those that a customer may choose besides the default.
	OfferedProfiles []string
	// DestinationFields are by the type of queue or bucket.
	DestinationFields map[string][]string
	// Document describes the API, for the reference.
	Document  *huma.OpenAPI
	Brand     *Brand
	PublicURL string
	// BasePath is that of PublicURL, which a proxy strips.
	BasePath string
	// PracticeURL is a receiver to suggest, or "".
	PracticeURL string
	Log         *slog.Logger
}

type console struct {
	Options
	*service.Services
	// root is the start of every link.
	root  string
	pages func() map[hook.Locale]map[string]*template.Template
}

// action serves one route. An error that it returns becomes a page.
type action func(*visit) error

// New returns the handler of /console/.
func New(options Options) http.Handler {
	c := &console{Options: options, Services: options.Services, root: options.BasePath + "/console", pages: sync.OnceValue(parsePages)}
	mux := http.NewServeMux()
	c.Brand.register(mux)
	for pattern, open := range map[string]action{
		"GET /console/sign-in": showSignIn, "POST /console/sign-in": signIn, "GET /console/portal/{token}": redeem, "GET /console/{$}": showHome, "GET /console/orgs/{org}/{$}": withSession(showOrgHome),
		"GET /console/reference": withAnySession(showReference), "/console/": withAnySession(showNoPage), "/console/orgs/{org}/": withAnySession(showNoPage),
	} {
		mux.Handle(pattern, c.serve(open))
	}
	for pattern, signedIn := range routes() {
		mux.Handle(pattern, c.serve(withSession(signedIn)))
	}
	policy := "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors " +
		cmp.Or(strings.Join(c.Brand.frameOrigins, " "), "'none'")
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(c.serve(func(*visit) error { return hook.Errorf(hook.CodeForbidden, "the form is from another site") }))
	guarded := protection.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, request)
	})
}
