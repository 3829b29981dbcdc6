package v1

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type testResult struct {
	Success bool `json:"success"`
	Answer
}

type testOptions struct {
	Type string `json:"type,omitempty" doc:"A type whose example in the catalog is sent, instead of webhook.test."`
}

type resumeOptions struct {
	Recover bool `json:"recover,omitempty" doc:"First put back what was exhausted since the last success."`
}

type rotationOptions struct {
	OverlapHours *float64      `json:"overlap_hours,omitempty" minimum:"0" maximum:"168" doc:"How long the last secret signs too: 24 if absent. 0 ends every earlier secret."`
	Signing      *hook.Signing `json:"signing,omitempty" enum:"hmac,ed25519" doc:"The kind of the new secret; the same as the last, if absent."`
}

type rotation struct {
	Secret                  string     `json:"secret,omitempty" doc:"With hmac."`
	PublicKey               string     `json:"public_key,omitempty" doc:"With ed25519."`
	PreviousSecretExpiresAt *time.Time `json:"previous_secret_expires_at"`
}

func (a api) registerWebhookActions(style *rest.Style) {
	const tag = webhooksTag
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/test", ID: "testWebhook", Tag: tag, Summary: "Send a test event", NotIdempotent: true, OptionalBody: true,
		Description: needsManage + " It is sent now, outside the queue, and changes nothing. Ten a minute for each webhook.",
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *testOptions) (*testResult, error) {
		made, err := a.Webhooks.Test(ctx, caller, path.WebhookID, body.Type)
		if err != nil {
			return nil, err
		}
		return &testResult{Success: made.Succeeded(), Answer: viewAnswer(made)}, nil
	})
	rest.Handle(style, rest.Route{Pattern: "POST /webhooks/{webhook_id}/pause", ID: "pauseWebhook", Tag: tag, Summary: "Pause a webhook", Conditional: true, Description: needsManage},
		func(ctx context.Context, caller *service.Caller, path *WebhookPath, _ *none) (*webhook, error) {
			return webhooks.one(a.Webhooks.Pause(ctx, caller, path.WebhookID))
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/resume", ID: "resumeWebhook", Tag: tag, Summary: "Resume a paused or disabled webhook", Conditional: true, OptionalBody: true,
		Description: needsManage + " It clears the failure counts and tries the head at once.",
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *resumeOptions) (*webhook, error) {
		return webhooks.one(a.Webhooks.Resume(ctx, caller, path.WebhookID, body.Recover))
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/rotate-secret", ID: "rotateSecret", Tag: tag, Summary: "Rotate the signing secret", Conditional: true, Description: needsManage, OptionalBody: true,
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, body *rotationOptions) (*rotation, error) {
		rotated, err := a.Webhooks.RotateSecret(ctx, caller, path.WebhookID, service.RotationOptions{OverlapHours: body.OverlapHours, Signing: body.Signing})
		if err != nil {
			return nil, err
		}
		return &rotation{Secret: rotated.Secret.Shared(), PublicKey: rotated.Secret.PublicKey(), PreviousSecretExpiresAt: rest.Time(rotated.PreviousExpiresAt)}, nil
	})
	rest.Handle(style, rest.Route{
		Pattern: "POST /webhooks/{webhook_id}/revoke-previous-secret", ID: "revokePreviousSecret", Tag: tag, Summary: "End every overlap now", Conditional: true, Description: needsManage,
	}, func(ctx context.Context, caller *service.Caller, path *WebhookPath, _ *none) (*webhook, error) {
		return webhooks.one(a.Webhooks.RevokePreviousSecrets(ctx, caller, path.WebhookID))
	})
}
