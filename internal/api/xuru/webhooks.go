package xuru

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const webhookList rest.List = "webhook"

type compatWebhook struct {
	ID            string    `json:"id"`
	SigningSecret string    `json:"signingSecret,omitempty" doc:"Shown only when the webhook is made."`
	Status        string    `json:"status" enum:"enabled,suspended,paused,disabled" doc:"It is suspended if Arauto paused it, and paused if a person did."`
	URL           string    `json:"url"`
	Events        []string  `json:"events"`
	CreatedAt     time.Time `json:"createdAt"`
	UpdatedAt     time.Time `json:"updatedAt"`
}

func viewWebhook(w *hook.Webhook) compatWebhook {
	status := string(w.Queue.Status)
	if w.Queue.Status == hook.Paused && w.Queue.Reason != hook.Manual {
		status = "suspended"
	}
	return compatWebhook{ID: w.ID, Status: status, URL: hook.MaskURL(w.URL), Events: rest.Strings(w.Patterns), CreatedAt: w.CreatedAt, UpdatedAt: w.UpdatedAt}
}

func oneWebhook(webhook *hook.Webhook, err error) (*answer[compatWebhook], error) {
	if err != nil {
		return nil, err
	}
	return &answer[compatWebhook]{Success: true, Data: viewWebhook(webhook)}, nil
}

// compatCreation is a new webhook's answer.
type compatCreation answer[compatWebhook]

func (c *compatCreation) Location() string { return "/api/v1/webhooks/" + c.Data.ID }

type compatNewWebhook struct {
	URL    string   `json:"url"`
	Events []string `json:"events"`
}

type compatWebhookChange struct {
	URL    *string      `json:"url,omitempty"`
	Events *[]string    `json:"events,omitempty"`
	Status *hook.Status `json:"status,omitempty" enum:"enabled,disabled" doc:"enabled reactivates it."`
}

type compatDeletion struct {
	ID      string `json:"id"`
	Deleted bool   `json:"deleted"`
}

type webhookPath struct {
	WebhookID string `path:"webhook_id"`
}

func (a api) registerWebhooks(style *rest.Style) {
	rest.Handle(style, rest.Route{Pattern: "POST /webhooks", ID: "compatCreateWebhook", Tag: tag, Summary: "Register a webhook with the xuru profile", Status: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, _ *none, body *compatNewWebhook) (*compatCreation, error) {
			created, err := a.Webhooks.Create(ctx, caller, service.NewWebhook{WebhookChange: service.WebhookChange{URL: &body.URL, Events: &body.Events, Profile: new(profileName)}})
			shown, err := oneWebhook(created, err)
			if err == nil {
				shown.Data.SigningSecret = created.Secrets[0].Text
			}
			return (*compatCreation)(shown), err
		})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks", ID: "compatListWebhooks", Tag: tag, Summary: "List webhooks"},
		func(ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none) (*list[compatWebhook], error) {
			after, err := webhookList.Number(paging.Cursor)
			if err != nil {
				return nil, err
			}
			found, err := a.Webhooks.List(ctx, caller, hook.WebhookFilter{}, after, paging.Limit)
			if err != nil {
				return nil, err
			}
			return listOf(found, viewWebhook, func(w *hook.Webhook) string { return webhookList.Cursor(strconv.FormatInt(w.Ref, 10)) }), nil
		})
	rest.Handle(style, rest.Route{Pattern: "GET /webhooks/{webhook_id}", ID: "compatGetWebhook", Tag: tag, Summary: "Get a webhook"},
		func(ctx context.Context, caller *service.Caller, path *webhookPath, _ *none) (*answer[compatWebhook], error) {
			return oneWebhook(a.Webhooks.Get(ctx, caller, path.WebhookID))
		})
	rest.Handle(style, rest.Route{Pattern: "PATCH /webhooks/{webhook_id}", ID: "compatUpdateWebhook", Tag: tag, Summary: "Change, reactivate or disable a webhook"},
		func(ctx context.Context, caller *service.Caller, path *webhookPath, body *compatWebhookChange) (*answer[compatWebhook], error) {
			var status hook.Status
			if body.Status != nil {
				status = *body.Status
				if err := hook.CheckOneOf("status", status, hook.Enabled, hook.Disabled); err != nil {
					return nil, err
				}
			}
			return oneWebhook(a.Webhooks.Update(ctx, caller, path.WebhookID, service.WebhookChange{URL: body.URL, Events: body.Events}, status))
		})
	rest.Handle(style, rest.Route{Pattern: "DELETE /webhooks/{webhook_id}", ID: "compatDeleteWebhook", Tag: tag, Summary: "Delete a webhook"},
		func(ctx context.Context, caller *service.Caller, path *webhookPath, _ *none) (*answer[compatDeletion], error) {
			return &answer[compatDeletion]{Success: true, Data: compatDeletion{ID: path.WebhookID, Deleted: true}}, a.Webhooks.Delete(ctx, caller, path.WebhookID)
		})
}
