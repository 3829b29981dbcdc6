package rest

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const defaultMaxBodyBytes = 2 << 20

// Route describes an operation.
type Route struct {
	// Pattern is a method and a path under the style's prefix, such as "POST /events".
	Pattern string
	ID      string
	Tag     string
	Summary string
	// Description says what rights an org's key needs, and what the summary leaves out.
	Description string
	// Needs says what an operator key needs. It becomes the last sentence of the description.
	// It is empty if the route takes no key.
	Needs Scopes
	// Status is the status of a successful response. The default is 200, or 204 if the response is [None].
	Status int
	// OtherStatus documents a second successful status, which the handler chooses with [SetStatus].
	OtherStatus int
	// Conditional marks a change that obeys If-Match.
	Conditional bool
	// MaxBodyBytes limits the request's body. The default is 2 MiB.
	MaxBodyBytes int64
	// OptionalBody lets the request have an empty body.
	OptionalBody bool
	// NotIdempotent marks a POST that takes no Idempotency-Key.
	NotIdempotent bool
	// TakesPullToken lets a pull token stand in for an API key. Every other route rejects such a token.
	TakesPullToken bool
}

func (r *Route) description() string {
	if r.Needs == "" {
		return r.Description
	}
	return strings.TrimSpace(r.Description + " An operator key needs " + string(r.Needs) + ".")
}

func (r *Route) operation(style *Style) huma.Operation {
	method, path, _ := strings.Cut(r.Pattern, " ")
	return huma.Operation{
		Method:        method,
		Path:          style.Prefix + path,
		OperationID:   r.ID,
		Tags:          []string{r.Tag},
		Summary:       r.Summary,
		Description:   r.description(),
		DefaultStatus: r.Status,
	}
}

func (r *Route) successStatus() int { return cmp.Or(r.Status, http.StatusOK) }

func (r *Route) takesIdempotencyKey() bool {
	return strings.HasPrefix(r.Pattern, "POST ") && !r.NotIdempotent
}

// None stands for the parameters, the body or the response of a route that has none.
type None struct{}

func isNone[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[None]() }

// Handler serves a route. The fields of Params have huma's path and query tags.
type Handler[Params, Body, Response any] func(
	ctx context.Context, caller *service.Caller, params *Params, body *Body,
) (*Response, error)

// SetStatus makes the current request respond with its route's OtherStatus, if the handler succeeds.
func SetStatus(ctx context.Context, status int) {
	exchangeOf(ctx).successStatus = status
}

// Handle registers a route. huma reads the request's parameters and writes the response.
// The request's body is read by this package, because huma would decode it twice.
func Handle[Params, Body, Response any](style *Style, route Route, handler Handler[Params, Body, Response]) {
	operation := route.operation(style)
	bound := &boundRoute[Params, Body, Response]{
		Route:          route,
		handler:        handler,
		isBodyOptional: route.OptionalBody || isNone[Body](),
	}
	if isNone[Response]() {
		huma.Register(style.router.api, operation, bound.serveNoContent)
	} else {
		huma.Register(style.router.api, operation, bound.serve)
	}
	bound.document(style, operation)
	if route.TakesPullToken {
		style.pullRoutes.Handle(operation.Method+" "+operation.Path, http.NotFoundHandler())
	}
}

// document completes the OpenAPI entry of a route that huma has registered, and notes the route's path parameters.
func (r *boundRoute[Params, Body, Response]) document(style *Style, operation huma.Operation) {
	documented := style.router.detachOperation(operation.Method, operation.Path)
	for _, param := range documented.Parameters {
		if param.In == "path" {
			r.pathParams = append(r.pathParams, param.Name)
		}
	}
	documentRoute[Body, Response](style, &r.Route, documented)
}

// boundRoute is a route with its handler. huma calls its methods.
type boundRoute[Params, Body, Response any] struct {
	Route
	handler        Handler[Params, Body, Response]
	isBodyOptional bool
	pathParams     []string
}

// output is a response in the form that huma expects.
type output[Response any] struct {
	Status int
	Body   *Response
}

func (r *boundRoute[Params, Body, Response]) serve(ctx context.Context, params *Params) (*output[Response], error) {
	current := exchangeOf(ctx)
	body, err := r.readRequest(ctx, current)
	if err != nil {
		return nil, current.toHTTPError(err)
	}

	current.successStatus = r.successStatus()
	response, err := r.handler(ctx, current.caller, params, body)
	if err != nil {
		return nil, current.toHTTPError(err)
	}

	setResponseHeaders(current, response)
	return &output[Response]{Status: current.successStatus, Body: response}, nil
}

// serveNoContent is serve for a route that responds with 204.
func (r *boundRoute[Params, Body, Response]) serveNoContent(ctx context.Context, params *Params) (*None, error) {
	_, err := r.serve(ctx, params)
	return nil, err
}

// readRequest reads and checks the parts of a request that huma does not, and returns the decoded body.
func (r *boundRoute[Params, Body, Response]) readRequest(ctx context.Context, current *exchange) (*Body, error) {
	for _, name := range r.pathParams {
		if err := hook.CheckParameter(name, current.request.PathValue(name)); err != nil {
			return nil, err
		}
	}

	raw, err := current.readBody(cmp.Or(r.MaxBodyBytes, defaultMaxBodyBytes))
	if err != nil {
		return nil, err
	}
	if r.takesIdempotencyKey() {
		if err := current.applyIdempotencyKey(raw); err != nil {
			return nil, err
		}
	}
	if r.Conditional {
		current.caller.Versions = parseIfMatch(current.request.Header)
	}

	body := new(Body)
	if err := decodeFairly(ctx, current, raw, body, r.isBodyOptional); err != nil {
		return nil, err
	}
	return body, nil
}
