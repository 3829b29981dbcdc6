// Package svix serves the third API style, that of Svix, so that its client libraries work unchanged. An application
// is an org, an endpoint a webhook and a message an event. Like the other styles it only translates.
package svix

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const profileName = "svix"

type none = rest.None

type api struct {
	*service.Services
	style *rest.Style
}

// Register adds the routes, and their own document at /api/v1/openapi.json. ping says whether the server is healthy.
func Register(router *rest.Router, services *service.Services, ping func(context.Context) error) {
	router = router.WithDocument("/api/v1/openapi.json", "The part of Svix's API that Arauto speaks. Arauto is not affiliated with Svix.")
	a := api{services, rest.NewStyle(router, rest.StyleConfig{
		Prefix: "/api/v1", Roots: []string{"/app", "/event-type", "/auth", "/background-task"}, ErrorContentType: "application/json",
		Statuses: map[hook.Code]int{hook.CodeEventErased: http.StatusBadRequest, hook.CodeTooManySecrets: http.StatusBadRequest}, OrgInPath: true, TrailingSlash: true,
	}, describeFailure)}
	a.registerApplications()
	a.registerAuth()
	a.registerEventTypes()
	a.style.AllowSlashes("/event-type")
	a.registerEndpoints()
	a.registerCredentials()
	a.registerMessages()
	a.registerAttempts()
	a.registerTasks()
	a.declineTheRest()
	for _, end := range []string{"", "/{$}"} {
		a.style.HandlePublic(http.MethodGet, "/health/ping"+end, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		a.style.HandlePublic(http.MethodGet, "/health"+end, func(w http.ResponseWriter, request *http.Request) {
			ctx, cancel := context.WithTimeout(request.Context(), 2*time.Second)
			defer cancel()
			w.WriteHeader(map[bool]int{true: http.StatusNoContent, false: http.StatusServiceUnavailable}[ping(ctx) == nil])
		})
	}
}

func (a api) declineTheRest() {
	const lacks = "Arauto does not support "
	for path, what := range map[string]string{
		"/app/{app}/endpoint/{endpoint}/transformation": "JavaScript transformations", "/app/{app}/integration": "integrations", "/app/{app}/integration/": "integrations",
		"/app/{app}/poller/": "polling endpoints; GET /v1/webhook-events is its feed", "/app/{app}/msg/precheck/active": "prechecks",
		"/app/{app}/destination": "Svix's destinations", "/app/{app}/destination/": "Svix's destinations", "/app/{app}/autoconfig": "autoconfig", "/app/{app}/autoconfig/": "autoconfig",
		"/app/{app}/endpoint/{endpoint}/auto-config": "autoconfig", "/app/{app}/polling-endpoint/": "polling endpoints; GET /v1/webhook-events is its feed",
		"/app/{app}/endpoint/{endpoint}/attempt-stats": "counting attempts over any period; GET /v1/tallies counts them by the hour",
		"/event-type/import/openapi":                   "importing an OpenAPI document", "/background-task": "listing background tasks; GET /v1/jobs lists them",
		// These three would otherwise be read as the names of event types.
		"/event-type/export/openapi":          "exporting through this route; GET /v1/event-catalog exports the catalog",
		"/event-type/schema/generate-example": "generating examples",
		"/event-type/{name}/retry-schedule":   "retry schedules for event types",
		"/auth/stream/":                       "streams", "/auth/stream-logout": "streams", "/auth/stream-portal-access/": "streams",
	} {
		a.style.Unsupported(path, lacks+what)
	}
	for path, what := range map[string]string{
		"/api/v1/connector": "connectors", "/api/v1/environment": "environments", "/api/v1/operational-webhook": "operational webhooks; see --alerts-org",
		"/api/v1/stats": "usage statistics", "/api/v1/stream": "streams", "/ingest/api/v1": "ingest",
	} {
		a.style.UnsupportedTree(path, lacks+what)
	}
}

// AppPath is exported only because embedding needs it.
type AppPath struct {
	App hook.AppName `path:"app_id" doc:"The application's id or uid."`
}

func (p *AppPath) app() hook.AppName { return p.App }

// inApp registers a route whose caller acts in the application that its path names.
func inApp[Params, Body, Answer any, Path interface {
	*Params
	app() hook.AppName
}](a api, route rest.Route, handler rest.Handler[Params, Body, Answer]) {
	rest.Handle(a.style, route, func(ctx context.Context, caller *service.Caller, params *Params, body *Body) (*Answer, error) {
		if err := a.Auth.EnterApp(ctx, caller, Path(params).app()); err != nil {
			return nil, err
		}
		return handler(ctx, caller, params, body)
	})
}

// unsupported refuses a field that is given, and that would change what happens.
func unsupported(field string, isGiven bool) error {
	if isGiven {
		return hook.Invalid(field, "is not supported by Arauto")
	}
	return nil
}

// viewed shows an item unless there is an error.
func viewed[Item, View any](view func(*Item) View) func(*Item, error) (*View, error) {
	return func(item *Item, err error) (*View, error) {
		if err != nil {
			return nil, err
		}
		return new(view(item)), nil
	}
}
