package svix

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// EndpointOut is exported only because embedding needs it. It has each field under its older name too.
type EndpointOut struct {
	ID           string        `json:"id"`
	UID          *string       `json:"uid"`
	URL          string        `json:"url"`
	Description  string        `json:"description"`
	Disabled     bool          `json:"disabled" doc:"Also for a webhook that is paused."`
	EventTypes   []string      `json:"eventTypes" nullable:"true"`
	FilterTypes  []string      `json:"filterTypes" nullable:"true"`
	Channels     []string      `json:"channels" nullable:"true"`
	ThrottleRate *int64        `json:"throttleRate"`
	RateLimit    *int64        `json:"rateLimit"`
	Metadata     hook.Metadata `json:"metadata"`
	Version      int           `json:"version"`
	CreatedAt    time.Time     `json:"createdAt"`
	UpdatedAt    time.Time     `json:"updatedAt"`
}

func viewEndpoint(w *hook.Webhook) EndpointOut {
	const mostRate = math.MaxUint16 // that Svix's clients read
	rate := rest.OrNull(min(mostRate, int64(math.Ceil(w.MaxRequestsPerSecond))))
	shown := EndpointOut{
		ID: w.ID, UID: rest.OrNull(w.UID), URL: hook.MaskURL(w.URL), Description: w.Description, Disabled: w.Queue.Status != hook.Enabled,
		Channels: append([]string(nil), w.Channels...), ThrottleRate: rate, RateLimit: rate, Metadata: rest.Map(w.Metadata), Version: 1, CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt,
	}
	if !slices.Contains(w.Patterns, "*") {
		shown.EventTypes, shown.FilterTypes = rest.Strings(w.Patterns), rest.Strings(w.Patterns)
	}
	return shown
}

// EndpointPatch is exported only because embedding needs it.
type EndpointPatch struct {
	URL          *string                       `json:"url,omitempty"`
	UID          rest.Clearable[string]        `json:"uid,omitzero"`
	Description  *string                       `json:"description,omitempty"`
	Disabled     *bool                         `json:"disabled,omitempty"`
	EventTypes   rest.Clearable[[]string]      `json:"eventTypes,omitzero" doc:"Types of the catalog. Null is every type."`
	FilterTypes  rest.Clearable[[]string]      `json:"filterTypes,omitzero" doc:"The older name of eventTypes."`
	Channels     rest.Clearable[hook.Channels] `json:"channels,omitzero"`
	ThrottleRate rest.Clearable[int64]         `json:"throttleRate,omitzero" doc:"Requests a second."`
	RateLimit    rest.Clearable[int64]         `json:"rateLimit,omitzero" doc:"The older name of throttleRate."`
	Metadata     *hook.Metadata                `json:"metadata,omitempty"`
	Version      *int64                        `json:"version,omitempty" doc:"It has no effect, at Svix either."`
	Secret       *string                       `json:"secret,omitempty" doc:"Only when the endpoint is made."`
}

// patch takes whichever name of a field has a value, since some clients send both.
func (p *EndpointPatch) patch() service.WebhookChange {
	settings := service.WebhookChange{
		URL: p.URL, UID: p.UID.Given, Description: p.Description, Channels: p.Channels.Given, Metadata: p.Metadata, FromCatalog: true, KeepsHeaders: true,
	}
	for _, types := range []*[]string{p.FilterTypes.Given, p.EventTypes.Given} {
		if types != nil && *types != nil {
			settings.Events = types
		} else if types != nil && settings.Events == nil {
			settings.Events = &[]string{"*"}
		}
	}
	for _, rate := range []*int64{p.RateLimit.Given, p.ThrottleRate.Given} {
		if rate != nil && (*rate != 0 || settings.MaxRequestsPerSecond == nil) {
			settings.MaxRequestsPerSecond = new(float64(*rate))
		}
	}
	return settings
}

// whole resets what is left out.
func (p *EndpointPatch) whole() service.WebhookChange {
	s := p.patch()
	s.URL, s.UID, s.Description, s.Events = cmp.Or(s.URL, new("")), cmp.Or(s.UID, new("")), cmp.Or(s.Description, new("")), cmp.Or(s.Events, &[]string{"*"})
	s.Channels, s.Metadata, s.MaxRequestsPerSecond = cmp.Or(s.Channels, new(hook.Channels)), cmp.Or(s.Metadata, new(hook.Metadata)), cmp.Or(s.MaxRequestsPerSecond, new(0.0))
	return s
}

// statusOf returns "" where a webhook's status already reads as disabled says.
func statusOf(disabled *bool, current hook.Status) hook.Status {
	if disabled == nil || *disabled == (current != hook.Enabled) {
		return ""
	}
	return map[bool]hook.Status{true: hook.Disabled, false: hook.Enabled}[*disabled]
}

type endpointIn struct {
	EndpointPatch
	Headers *hook.Headers `json:"headers,omitempty"`
}

// EndpointPath is exported only because embedding needs it.
type EndpointPath struct {
	AppPath
	Endpoint string `path:"endpoint_id" doc:"The endpoint's id or uid."`
}

func (p *EndpointPath) endpoint() string { return p.Endpoint }

// atEndpoint is [inApp] for a path that names an endpoint too.
func atEndpoint[Params, Body, Answer any, Path interface {
	*Params
	app() hook.AppName
	endpoint() string
}](a api, route rest.Route, handler func(context.Context, *service.Caller, *hook.Webhook, *Params, *Body) (*Answer, error)) {
	inApp[Params, Body, Answer, Path](a, route, func(ctx context.Context, caller *service.Caller, params *Params, body *Body) (*Answer, error) {
		webhook, err := a.Webhooks.Get(ctx, caller, Path(params).endpoint())
		if err != nil {
			return nil, err
		}
		return handler(ctx, caller, webhook, params, body)
	})
}

type endpointListParams struct {
	AppPath
	Sorting
}

type statsParams struct {
	EndpointPath
	Since string `query:"since" doc:"28 days before until, if absent."`
	Until string `query:"until"`
}

// endpointStats counts the messages published in a period by how they stand.
type endpointStats struct {
	Success  int64 `json:"success"`
	Fail     int64 `json:"fail"`
	Canceled int64 `json:"canceled"`
	Pending  int64 `json:"pending"`
	Sending  int64 `json:"sending"`
}

func (a api) createEndpoint(ctx context.Context, caller *service.Caller, _ *AppPath, body *endpointIn) (*EndpointOut, error) {
	request := service.NewWebhook{WebhookChange: body.whole(), ID: hook.NewShortID("ep_"), Secret: body.Secret, Status: statusOf(body.Disabled, hook.Enabled)}
	if request.Profile, request.Headers = new(profileName), body.Headers; *request.MaxRequestsPerSecond == 0 {
		request.MaxRequestsPerSecond = nil // the profile's
	}
	return viewed(viewEndpoint)(a.Webhooks.Create(ctx, caller, request))
}

func (a api) changeEndpoint(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, settings service.WebhookChange, body *EndpointPatch) (*EndpointOut, error) {
	if body.Secret != nil {
		return nil, hook.Invalid("secret", "is not supported in a change; rotate it instead")
	}
	return viewed(viewEndpoint)(a.Webhooks.Update(ctx, caller, webhook.ID, settings, statusOf(body.Disabled, webhook.Queue.Status)))
}

const endpointPath = " /app/{app_id}/endpoint/{endpoint_id}"

func (a api) registerEndpoints() {
	const tag = "Endpoint"
	inApp(a, rest.Route{Pattern: "POST /app/{app_id}/endpoint", ID: "createEndpoint", Tag: tag, Status: http.StatusCreated}, a.createEndpoint)
	inApp(a, rest.Route{Pattern: "GET /app/{app_id}/endpoint", ID: "listEndpoints", Tag: tag},
		func(ctx context.Context, caller *service.Caller, params *endpointListParams, _ *none) (*listResponse[EndpointOut], error) {
			found, err := a.Webhooks.List(ctx, caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
			if err != nil {
				return nil, err
			}
			return listAll(&params.Paging, found.Items, viewEndpoint, ordering[hook.Webhook]{
				id:         func(w *hook.Webhook) string { return w.ID },
				key:        func(w *hook.Webhook) string { return numberKey(w.Ref) },
				descending: params.Order != "ascending",
			})
		})
	atEndpoint(a, rest.Route{Pattern: "GET" + endpointPath, ID: "getEndpoint", Tag: tag},
		func(_ context.Context, _ *service.Caller, webhook *hook.Webhook, _ *EndpointPath, _ *none) (*EndpointOut, error) {
			return new(viewEndpoint(webhook)), nil
		})
	inApp(a, rest.Route{Pattern: "PUT" + endpointPath, ID: "updateEndpoint", Tag: tag, OtherStatus: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, path *EndpointPath, body *EndpointPatch) (*EndpointOut, error) {
			switch webhook, err := a.Webhooks.Get(ctx, caller, path.Endpoint); {
			case hook.CodeOf(err) == hook.CodeNotFound:
				rest.SetStatus(ctx, http.StatusCreated)
				return a.createEndpoint(ctx, caller, nil, &endpointIn{EndpointPatch: *body})
			case err != nil:
				return nil, err
			default:
				body.Disabled = cmp.Or(body.Disabled, new(false))
				return a.changeEndpoint(ctx, caller, webhook, body.whole(), body)
			}
		})
	atEndpoint(a, rest.Route{Pattern: "PATCH" + endpointPath, ID: "patchEndpoint", Tag: tag},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *EndpointPatch) (*EndpointOut, error) {
			return a.changeEndpoint(ctx, caller, webhook, body.patch(), body)
		})
	atEndpoint(a, rest.Route{Pattern: "DELETE" + endpointPath, ID: "deleteEndpoint", Tag: tag},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, _ *none) (*none, error) {
			return nil, a.Webhooks.Delete(ctx, caller, webhook.ID)
		})
	atEndpoint(a, rest.Route{Pattern: "GET" + endpointPath + "/stats", ID: "getEndpointStats", Tag: tag},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *statsParams, _ *none) (*endpointStats, error) {
			period, err := rest.ParsePeriod(params.Since, params.Until)
			if err != nil {
				return nil, err
			}
			period.Since = cmp.Or(period.Since, cmp.Or(period.Until, time.Now()).AddDate(0, 0, -28))
			counts, err := a.Deliveries.CountByStatus(ctx, caller, webhook.ID, period)
			return &endpointStats{Success: counts.Succeeded, Fail: counts.Exhausted, Canceled: counts.Cancelled, Pending: counts.Untried, Sending: counts.Retrying}, err
		})
}
