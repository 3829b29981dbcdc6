// Package fromsvix reads a Svix server's applications, endpoints and event types as an import.
package fromsvix

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// Reader numbers what it reads, so that a verdict on a line can be put in Svix's terms.
type Reader struct {
	client *client
	warn   func(string) // called under mu
	// lacksTransformations is set once the server has said that this account has none.
	lacksTransformations atomic.Bool

	mu    sync.Mutex
	names []string
}

// requestsAtOnce is few enough for a hosted account's rate limit to be met by waiting.
const requestsAtOnce = 8

// NewReader returns a reader of the server at a URL. It calls warn for each setting that cannot be carried.
func NewReader(server, token string, warn func(string)) (*Reader, error) {
	address, err := url.Parse(strings.TrimSpace(server))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil {
		return nil, hook.Invalid("--from-svix", "must be a URL such as https://api.eu.svix.com")
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, hook.Invalid("SVIX_TOKEN", "is required with --from-svix")
	}
	hostname.SetASCII(address)
	return &Reader{warn: warn, client: &client{
		server: strings.TrimSuffix(strings.TrimRight(address.String(), "/"), "/api/v1") + "/api/v1", token: token,
		http: &http.Client{
			Timeout: time.Minute, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: requestsAtOnce, ForceAttemptHTTP2: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // which would take the token along
		},
	}}, hook.CheckPasted("SVIX_TOKEN", token)
}

// Close drops the idle connections.
func (r *Reader) Close() { r.client.http.CloseIdleConnections() }

// line numbers a thing, and warns of each of its settings that is set and cannot be carried.
func (r *Reader) line(name string, uncarried map[string]bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, warning := range slices.Sorted(maps.Keys(uncarried)) {
		if uncarried[warning] {
			r.warn(name + ": warning: " + warning)
		}
	}
	r.names = append(r.names, name)
	return len(r.names)
}

// Name says what a verdict's line stands for.
func (r *Reader) Name(line int) string { return r.names[line-1] }

type eventType struct {
	Name, Description, GroupName, FeatureFlag string
	FeatureFlags                              []string
	Archived, Deprecated                      bool
	Schemas                                   map[string]json.RawMessage
}

// Types reads the event types, archived ones too.
func (r *Reader) Types(ctx context.Context) (types []service.ImportedType, _ error) {
	for page, err := range pages[eventType](ctx, r.client, "/event-type", url.Values{"include_archived": {"true"}, "with_content": {"true"}}) {
		if err != nil {
			return nil, err
		}
		for _, found := range page {
			entry := hook.EventType{Name: found.Name, Description: found.Description, Group: found.GroupName, Archived: found.Archived, Deprecated: found.Deprecated}
			entry.SetSchemas(found.Schemas)
			line := r.line("event type "+found.Name, map[string]bool{"its feature flags are not carried, so every org sees it": found.FeatureFlag != "" || len(found.FeatureFlags) > 0})
			types = append(types, service.ImportedType{Line: line, EventType: entry})
		}
	}
	return types, nil
}

type application struct {
	ID, UID, Name           string
	Metadata                hook.Metadata
	RateLimit, ThrottleRate int64
}

// Tenants yields the applications with their endpoints, a page at a time. An error is the last thing that it yields.
func (r *Reader) Tenants(ctx context.Context) iter.Seq2[[]*service.Tenant, error] {
	return func(yield func([]*service.Tenant, error) bool) {
		for page, err := range pages[application](ctx, r.client, "/app", url.Values{"order": {"ascending"}}) {
			tenants := make([]*service.Tenant, len(page))
			reading, ctx := errgroup.WithContext(ctx)
			reading.SetLimit(requestsAtOnce)
			for i := range page {
				reading.Go(func() (err error) { tenants[i], err = r.tenant(ctx, &page[i]); return err })
			}
			if err = cmp.Or(err, reading.Wait()); !yield(slices.DeleteFunc(tenants, func(t *service.Tenant) bool { return t == nil }), err) || err != nil {
				return
			}
		}
	}
}

// tenant returns nil for an application that has just been deleted.
func (r *Reader) tenant(ctx context.Context, app *application) (*service.Tenant, error) {
	if err := hook.CheckID("an application's id", app.ID); err != nil {
		return nil, err
	}
	name := "application " + cmp.Or(app.UID, app.ID)
	tenant := &service.Tenant{Org: &service.ImportedOrg{
		Line:  r.line(name, map[string]bool{"its throttleRate is not carried; set one on its endpoints": app.RateLimit+app.ThrottleRate > 0}),
		AppID: app.ID, OrgChange: service.OrgChange{Name: &app.Name, UID: &app.UID, Metadata: &app.Metadata},
	}}
	for page, err := range pages[endpoint](ctx, r.client, "/app/"+app.ID+"/endpoint", url.Values{"order": {"ascending"}}) {
		for i := 0; err == nil && i < len(page); i++ {
			var webhook *service.ImportedWebhook
			if webhook, err = r.webhook(ctx, name, "/app/"+app.ID+"/endpoint/"+url.PathEscape(page[i].ID), &page[i]); err == nil {
				tenant.Webhooks = append(tenant.Webhooks, *webhook)
			} else if hasStatus(err, http.StatusNotFound) {
				r.line(name+", endpoint "+page[i].ID, map[string]bool{"it was listed and then not found, and is not carried": true})
				err = nil
			}
		}
		if hasStatus(err, http.StatusNotFound) {
			r.line(name, map[string]bool{"it was listed and then not found, and is not carried": true})
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return tenant, nil
}

type endpoint struct {
	ID, UID, URL, Description string
	Disabled                  bool
	EventTypes, FilterTypes   []string
	Channels                  hook.Channels
	Metadata                  hook.Metadata
	RateLimit, ThrottleRate   float64
}

func (r *Reader) webhook(ctx context.Context, appName, path string, found *endpoint) (*service.ImportedWebhook, error) {
	secret, secretErr := get[struct{ Key string }](ctx, r.client, path+"/secret")
	if secretErr != nil {
		return nil, secretErr
	}
	headers, headersErr := get[struct {
		Headers   hook.Headers
		Sensitive []string
	}](ctx, r.client, path+"/headers")
	isTransformed, err := r.isTransformed(ctx, path)
	if err = cmp.Or(headersErr, err); err != nil {
		return nil, err
	}
	imported := &service.ImportedWebhook{Line: r.line(appName+", endpoint "+cmp.Or(found.UID, found.ID), map[string]bool{
		"Svix does not give back the value of " + strings.Join(headers.Sensitive, ", ") + "; set it and resume the webhook, since an import pauses one that lacks it": len(headers.Sensitive) > 0,
		"its JavaScript transformation is not carried; replace it and resume the webhook, since an import pauses one that lacks it":                                   isTransformed,
	})}
	imported.NewWebhook = service.NewWebhook{ID: found.ID, Secret: &secret.Key, Status: hook.Enabled, WebhookChange: service.WebhookChange{
		URL: &found.URL, UID: &found.UID, Description: &found.Description, Channels: &found.Channels, Metadata: &found.Metadata, Events: &[]string{"*"},
		Profile: new("svix"), MaxRequestsPerSecond: new(cmp.Or(found.ThrottleRate, found.RateLimit)), Headers: &headers.Headers,
	}}
	if types := slices.Concat(found.EventTypes, found.FilterTypes); len(types) > 0 {
		imported.Events = new(slices.Sorted(slices.Values(types))) // Svix gives them in any order
	}
	slices.Sort(found.Channels)
	if imported.Lacks, imported.NeedsTransform = headers.Sensitive, isTransformed; found.Disabled {
		imported.Status = hook.Disabled
	}
	return imported, nil
}

func (r *Reader) isTransformed(ctx context.Context, path string) (bool, error) {
	if r.lacksTransformations.Load() {
		return false, nil
	}
	transformation, err := get[struct{ Enabled bool }](ctx, r.client, path+"/transformation")
	if hasStatus(err, http.StatusForbidden, http.StatusPaymentRequired, http.StatusNotImplemented) {
		r.lacksTransformations.Store(true)
	} else if !hasStatus(err, http.StatusNotFound) {
		return transformation.Enabled, err
	}
	return false, nil
}
