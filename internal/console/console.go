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
	// Document describes the API, for the reference.
	Document  *huma.OpenAPI
	Brand     *Brand
	PublicURL string
	Log       *slog.Logger
}

type console struct {
	Options
	*service.Services
	pages func() map[hook.Locale]map[string]*template.Template
}

// action serves one route. An error that it returns becomes a page.
type action func(*visit) error

// New returns the handler of /console/.
func New(options Options) http.Handler {
	c := &console{Options: options, Services: options.Services, pages: sync.OnceValue(parsePages)}
	mux := http.NewServeMux()
	c.Brand.register(mux)
	for pattern, open := range map[string]action{
		"GET /console/sign-in": showSignIn, "POST /console/sign-in": signIn, "GET /console/portal/{token}": redeem,
		"GET /console/reference": showReference, "/console/": func(*visit) error { return hook.NotFound("page") },
	} {
		mux.Handle(pattern, c.serve(open))
	}
	const org, webhook = " /console/orgs/{org}", " /console/orgs/{org}/webhooks/{webhook}"
	for pattern, signedIn := range map[string]action{
		"GET /console/{$}": showHome, "POST /console/sign-out": signOut, "GET /console/orgs": showOrgs,
		"GET /console/catalog": showCatalog, "GET /console/catalog/edit": showEventTypeForm,
		"POST /console/catalog/edit": saveEventType, "POST /console/catalog/delete": deleteEventType, "GET /console/catalog/openapi.json": exportCatalog,

		"GET" + org + "/webhooks": showWebhooks, "GET" + org + "/new-webhook": showNewWebhook, "POST" + org + "/new-webhook": createWebhook,
		"GET" + org + "/events": showEvents, "GET" + org + "/events/{event}": showEvent, "GET" + org + "/catalog": showCatalog,
		"GET" + org + "/keys": showKeys, "POST" + org + "/keys": createKey, "POST" + org + "/keys/{key}/revoke": revokeKey,
		"GET" + org + "/alerts": showAlerts, "POST" + org + "/alerts": saveRecipients,
		"GET" + org + "/networks": showNetworks, "POST" + org + "/networks": saveNetworks, "POST" + org + "/events/{event}/erase": eraseEvent,

		"GET" + webhook: showWebhook, "GET" + webhook + "/edit": showEditWebhook, "POST" + webhook + "/edit": updateWebhook,
		"POST" + webhook + "/test": testWebhook, "POST" + webhook + "/pause": pauseWebhook, "POST" + webhook + "/resume": resumeWebhook,
		"POST" + webhook + "/rotate": rotateSecret, "POST" + webhook + "/revoke": revokeSecrets,
		"POST" + webhook + "/recover": recoverWebhook, "POST" + webhook + "/delete": deleteWebhook,
		"GET" + webhook + "/deliveries/{delivery}": showDelivery, "POST" + webhook + "/deliveries/{delivery}/redeliver": redeliver,
	} {
		mux.Handle(pattern, c.serve(withSession(signedIn)))
	}

	policy := "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors " +
		cmp.Or(strings.Join(c.Brand.frameOrigins, " "), "'none'")
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, request)
	})
}
