package svix

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/format/svixcompat"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// AppPath is the path parameter that names an application.
// It is exported because huma only reads an embedded struct whose type is exported.
type AppPath struct {
	App svixcompat.AppName `path:"app_id" doc:"The application's id or uid."`
}

func (p *AppPath) app() svixcompat.AppName { return p.App }

// EndpointPath has the path parameters that name an endpoint.
// It is exported because huma only reads an embedded struct whose type is exported.
type EndpointPath struct {
	AppPath
	Endpoint string `path:"endpoint_id" doc:"The endpoint's id or uid."`
}

func (p *EndpointPath) endpoint() string { return p.Endpoint }

// MessagePath has the path parameters that name a message.
// It is exported because huma only reads an embedded struct whose type is exported.
type MessagePath struct {
	AppPath
	Message string `path:"msg_id" doc:"The message's id or eventId."`
}

// appParams is a pointer to parameters that embed [AppPath].
type appParams[Params any] interface {
	*Params
	app() svixcompat.AppName
}

// endpointParams is a pointer to parameters that embed [EndpointPath].
type endpointParams[Params any] interface {
	appParams[Params]
	endpoint() string
}

// inApp registers a route whose path names an application. The handler's caller acts in that application.
func inApp[Params, Body, Response any, Path appParams[Params]](
	a api, route rest.Route, handler rest.Handler[Params, Body, Response],
) {
	enterApp := func(ctx context.Context, caller *service.Caller, params *Params, body *Body) (*Response, error) {
		if err := a.enterApp(ctx, caller, Path(params).app()); err != nil {
			return nil, err
		}
		return handler(ctx, caller, params, body)
	}
	rest.Handle(a.style, route, enterApp)
}

// endpointHandler is a [rest.Handler] that also gets the webhook that its path names.
type endpointHandler[Params, Body, Response any] func(
	ctx context.Context, caller *service.Caller, webhook *hook.Webhook, params *Params, body *Body,
) (*Response, error)

// atEndpoint is [inApp] for a route that reads an endpoint or its log. It needs the right to read webhooks.
// A route that changes something passes the endpoint's name to its use case instead, which needs only its own right.
func atEndpoint[Params, Body, Response any, Path endpointParams[Params]](
	a api, route rest.Route, handler endpointHandler[Params, Body, Response],
) {
	findWebhook := func(ctx context.Context, caller *service.Caller, params *Params, body *Body) (*Response, error) {
		webhook, err := a.Webhooks.Get(ctx, caller, Path(params).endpoint())
		if err != nil {
			return nil, err
		}
		return handler(ctx, caller, webhook, params, body)
	}
	inApp[Params, Body, Response, Path](a, route, findWebhook)
}

// enterApp makes the caller act in an application.
func (a api) enterApp(ctx context.Context, caller *service.Caller, name svixcompat.AppName) error {
	err := a.Auth.EnterByAlias(ctx, caller, name.Alias())
	if hook.CodeOf(err) == hook.CodeNotFound {
		return hook.NotFound("application")
	}
	return err
}
