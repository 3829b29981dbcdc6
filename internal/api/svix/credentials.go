package svix

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type endpointSecretOut struct {
	Key string `json:"key" doc:"For an Ed25519 key, its public half."`
}

func viewSecret(secret hook.Secret) endpointSecretOut {
	return endpointSecretOut{cmp.Or(secret.Shared(), secret.PublicKey())}
}

type secretRotateIn struct {
	Key                *string `json:"key,omitempty"`
	GracePeriodSeconds *int64  `json:"gracePeriodSeconds,omitempty" minimum:"0" maximum:"604800"`
}

type endpointHeadersIn struct {
	Headers hook.Headers `json:"headers"`
}

type endpointHeadersPatchIn struct {
	Headers       map[string]*string `json:"headers" doc:"A null removes that header."`
	DeleteHeaders []string           `json:"deleteHeaders,omitempty"`
}

type endpointHeadersOut struct {
	Headers   hook.Headers `json:"headers"`
	Sensitive []string     `json:"sensitive" doc:"The names whose values are not shown: for an org's key, all."`
}

// sensitiveHeaders are those whose values Svix never gives back.
var sensitiveHeaders = []string{"authorization", "proxy-authenticate", "proxy-authorization", "www-authenticate", "x-api-key", "x-auth-token"}

func (a api) getHeaders(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, _ *none) (_ *endpointHeadersOut, err error) {
	reveals := caller.IsOperator() && len(webhook.Credentials.Headers) > 0
	if reveals {
		if webhook, err = a.Webhooks.Reveal(ctx, caller, webhook.ID, "headers"); err != nil {
			return nil, err
		}
	}
	shown := &endpointHeadersOut{Headers: hook.Headers{}, Sensitive: []string{}}
	for _, name := range webhook.Credentials.Headers.Names() {
		if reveals && !slices.Contains(sensitiveHeaders, strings.ToLower(name)) {
			shown.Headers[name] = webhook.Credentials.Headers[name]
		} else {
			shown.Sensitive = append(shown.Sensitive, name)
		}
	}
	return shown, nil
}

func (a api) registerCredentials() {
	const tag = "Endpoint"
	atEndpoint(a, rest.Route{Pattern: "GET" + endpointPath + "/secret", ID: "getEndpointSecret", Tag: tag, Description: "Needs an operator key, and is in the audit log."},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, _ *none) (*endpointSecretOut, error) {
			return viewed(func(w *hook.Webhook) endpointSecretOut { return viewSecret(w.Secrets[0]) })(a.Webhooks.Reveal(ctx, caller, webhook.ID, "secret"))
		})
	atEndpoint(a, rest.Route{Pattern: "POST" + endpointPath + "/secret/rotate", ID: "rotateEndpointSecret", Tag: tag, OptionalBody: true},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *secretRotateIn) (*endpointSecretOut, error) {
			options := service.RotationOptions{Secret: body.Key}
			if body.GracePeriodSeconds != nil {
				options.OverlapHours = new(float64(*body.GracePeriodSeconds) / time.Hour.Seconds())
			}
			return viewed(func(r *service.Rotation) endpointSecretOut { return viewSecret(r.Secret) })(a.Webhooks.RotateSecret(ctx, caller, webhook.ID, options))
		})
	atEndpoint(a, rest.Route{Pattern: "GET" + endpointPath + "/headers", ID: "getEndpointHeaders", Tag: tag}, a.getHeaders)
	atEndpoint(a, rest.Route{Pattern: "PUT" + endpointPath + "/headers", ID: "updateEndpointHeaders", Tag: tag},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *endpointHeadersIn) (*none, error) {
			if body.Headers == nil {
				return nil, hook.Invalid("headers", "is required")
			}
			_, err := a.Webhooks.Update(ctx, caller, webhook.ID, service.WebhookChange{Headers: &body.Headers}, "")
			return nil, err
		})
	atEndpoint(a, rest.Route{Pattern: "PATCH" + endpointPath + "/headers", ID: "patchEndpointHeaders", Tag: tag},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *endpointHeadersPatchIn) (*none, error) {
			patch := map[string]*string{}
			maps.Copy(patch, body.Headers)
			for _, name := range body.DeleteHeaders {
				patch[name] = nil
			}
			_, err := a.Webhooks.Update(ctx, caller, webhook.ID, service.WebhookChange{HeaderPatch: patch}, "")
			return nil, err
		})
}
