package fromsvix

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// endpoint is an item of Svix's list of endpoints.
type endpoint struct {
	ID           string
	UID          string
	URL          string
	Description  string
	Disabled     bool
	Channels     hook.Channels
	Metadata     hook.Metadata
	EventTypes   []string
	ThrottleRate float64
	// FilterTypes and RateLimit are Svix's older names for EventTypes and ThrottleRate.
	FilterTypes []string
	RateLimit   float64
}

// endpointHeaders is the response of an endpoint's /headers route.
type endpointHeaders struct {
	Headers hook.Headers
	// Sensitive names the headers whose values Svix does not show.
	Sensitive []string
}

// readWebhooks reads an application's endpoints. It skips an endpoint that has just been deleted.
func (r *Reader) readWebhooks(ctx context.Context, appID, appName string) ([]service.ImportedWebhook, error) {
	listPath := "/app/" + appID + "/endpoint"

	var webhooks []service.ImportedWebhook
	for page, err := range pages[endpoint](ctx, r.client, listPath, url.Values{"order": {"ascending"}}) {
		if err != nil {
			return nil, err
		}
		for _, found := range page {
			webhook, err := r.readWebhook(ctx, appName, listPath+"/"+url.PathEscape(found.ID), &found)
			if hasStatus(err, http.StatusNotFound) {
				r.warnAbout(appName+", endpoint "+found.ID, deletedWarning)
				continue
			}
			if err != nil {
				return nil, err
			}
			webhooks = append(webhooks, *webhook)
		}
	}
	return webhooks, nil
}

// readWebhook converts the endpoint at path. It fetches the endpoint's secret, headers and transformation, which the
// list does not include.
func (r *Reader) readWebhook(
	ctx context.Context, appName, path string, found *endpoint,
) (*service.ImportedWebhook, error) {
	var secret struct{ Key string }
	if err := r.client.get(ctx, path+"/secret", &secret); err != nil {
		return nil, err
	}
	var headers endpointHeaders
	if err := r.client.get(ctx, path+"/headers", &headers); err != nil {
		return nil, err
	}
	isTransformed, err := r.isTransformed(ctx, path)
	if err != nil {
		return nil, err
	}

	const thenResume = " it and then resume the webhook, which the import pauses for this reason"
	name := appName + ", endpoint " + cmp.Or(found.UID, found.ID)
	if len(headers.Sensitive) > 0 {
		hidden := strings.Join(headers.Sensitive, ", ")
		r.warnAbout(name, "Svix does not give back the value of "+hidden+"; set"+thenResume)
	}
	if isTransformed {
		r.warnAbout(name, "its JavaScript transformation is not imported; replace"+thenResume)
	}

	return &service.ImportedWebhook{
		Line:           r.addLine(name),
		NewWebhook:     found.newWebhook(secret.Key, headers.Headers),
		Lacks:          headers.Sensitive,
		NeedsTransform: isTransformed,
	}, nil
}

func (e *endpoint) newWebhook(secret string, headers hook.Headers) service.NewWebhook {
	status := hook.Enabled
	if e.Disabled {
		status = hook.Disabled
	}

	// Svix gives types and channels in any order. They are sorted, so that a second import finds no change.
	events := slices.Concat(e.EventTypes, e.FilterTypes)
	slices.Sort(events)
	slices.Sort(e.Channels)
	if len(events) == 0 {
		events = []string{"*"}
	}

	return service.NewWebhook{
		ID:     e.ID,
		Secret: &secret,
		Status: status,
		WebhookChange: service.WebhookChange{
			URL:                  &e.URL,
			UID:                  &e.UID,
			Description:          &e.Description,
			Events:               &events,
			Channels:             &e.Channels,
			Metadata:             &e.Metadata,
			Profile:              new("svix"),
			MaxRequestsPerSecond: new(cmp.Or(e.ThrottleRate, e.RateLimit)),
			Headers:              &headers,
		},
	}
}

// isTransformed reports whether the endpoint at path has a transformation that is turned on.
func (r *Reader) isTransformed(ctx context.Context, path string) (bool, error) {
	if r.lacksTransformations.Load() {
		return false, nil
	}

	var transformation struct{ Enabled bool }
	err := r.client.get(ctx, path+"/transformation", &transformation)
	switch {
	case hasStatus(err, http.StatusForbidden, http.StatusPaymentRequired, http.StatusNotImplemented):
		r.lacksTransformations.Store(true)
		return false, nil
	case hasStatus(err, http.StatusNotFound):
		return false, nil
	case err != nil:
		return false, err
	default:
		return transformation.Enabled, nil
	}
}
