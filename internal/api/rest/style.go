package rest

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Manners are how one family of routes differs from another.
type Manners struct {
	Prefix string
	// Roots are the paths under Prefix that are this style's, where another has the rest. Without any, all are.
	Roots     []string
	ErrorType string
	// Statuses replace the usual ones.
	Statuses map[hook.Code]int
	// OrgInPath is for a style that has no use for Arauto-Org. Its idempotency keys go by the request's address, and not by its body.
	OrgInPath bool
	// TrailingSlash lets any path end in one.
	TrailingSlash bool
}

// Style is a family of routes under one prefix, with one shape of error.
type Style struct {
	Manners
	router      *Router
	errorSchema *huma.Schema
	errorBody   func(*http.Request, int, *hook.Error) any
}

// NewStyle serves some routes. Their errors are made by describe.
func NewStyle[Body any](router *Router, manners Manners, describe func(request *http.Request, status int, refusal *hook.Error) Body) *Style {
	style := &Style{
		Manners: manners, router: router,
		errorSchema: router.Document().Components.Schemas.Schema(reflect.TypeFor[Body](), true, ""),
		errorBody: func(request *http.Request, status int, refusal *hook.Error) any {
			return describe(request, status, refusal)
		},
	}
	if len(manners.Roots) == 0 {
		router.public.HandleFunc(manners.Prefix+"/", style.serve)
	}
	for _, root := range manners.Roots {
		router.public.HandleFunc(manners.Prefix+root, style.serve)
		router.public.HandleFunc(manners.Prefix+root+"/", style.serve)
	}
	router.routes.HandleFunc(manners.Prefix+"/", style.unrouted)
	return style
}

// Open serves a pattern, under the prefix, to anyone.
func (s *Style) Open(method, path string, handler http.HandlerFunc) {
	s.router.public.HandleFunc(method+" "+s.Prefix+path, handler)
}

// Decline answers a path of the style's, under any method, with 501.
func (s *Style) Decline(path, reason string) {
	s.router.routes.HandleFunc(s.Prefix+path, func(_ http.ResponseWriter, request *http.Request) {
		exchangeOf(request.Context()).fail(hook.Errorf(hook.CodeNotSupported, "%s", reason))
	})
}

// DeclineTree is Decline for all that is under a path which is not the style's.
func (s *Style) DeclineTree(path, reason string) {
	decline := func(w http.ResponseWriter, request *http.Request) {
		(&exchange{style: s, writer: w, request: request}).fail(hook.Errorf(hook.CodeNotSupported, "%s", reason))
	}
	s.router.public.HandleFunc(path, decline)
	s.router.public.HandleFunc(path+"/", decline)
}

var statuses = map[hook.Code]int{
	hook.CodeMalformed:         http.StatusBadRequest,
	hook.CodeOrgRequired:       http.StatusBadRequest,
	hook.CodeUnauthenticated:   http.StatusUnauthorized,
	hook.CodeForbidden:         http.StatusForbidden,
	hook.CodeNotFound:          http.StatusNotFound,
	hook.CodeMethodNotAllowed:  http.StatusMethodNotAllowed,
	hook.CodeRequestTimeout:    http.StatusRequestTimeout,
	hook.CodeAlreadyExists:     http.StatusConflict,
	hook.CodeAmbiguousWebhook:  http.StatusConflict,
	hook.CodeAmbiguousOrg:      http.StatusConflict,
	hook.CodeEventConflict:     http.StatusConflict,
	hook.CodeEventErased:       http.StatusConflict,
	hook.CodeDeliveriesPending: http.StatusConflict,
	hook.CodeWebhookStopped:    http.StatusConflict,
	hook.CodeBehindHead:        http.StatusConflict,
	hook.CodeNothingQueued:     http.StatusConflict,
	hook.CodeTooManySecrets:    http.StatusConflict,
	hook.CodeAlreadyEnded:      http.StatusConflict,
	hook.CodeStale:             http.StatusPreconditionFailed,
	hook.CodeCursorExpired:     http.StatusGone,
	hook.CodeTooLarge:          http.StatusRequestEntityTooLarge,
	hook.CodeInvalid:           http.StatusUnprocessableEntity,
	hook.CodeUnknownField:      http.StatusUnprocessableEntity,
	hook.CodeSchemaViolation:   http.StatusUnprocessableEntity,
	hook.CodeURLRefused:        http.StatusUnprocessableEntity,
	hook.CodeLimitExceeded:     http.StatusUnprocessableEntity,
	hook.CodeIdempotencyReused: http.StatusUnprocessableEntity,
	hook.CodeRateLimited:       http.StatusTooManyRequests,
	hook.CodeInternal:          http.StatusInternalServerError,
	hook.CodeNotSupported:      http.StatusNotImplemented,
	hook.CodeUnavailable:       http.StatusServiceUnavailable,
}

// StatusOf returns the HTTP status of a refusal.
func StatusOf(code hook.Code) int { return statuses[code] }

// failure carries a refusal through huma, to restyleErrors.
type failure struct {
	refusal *hook.Error
	status  int
}

func (f *failure) Error() string  { return f.refusal.Detail() }
func (f *failure) GetStatus() int { return f.status }

// failureOf keeps from the caller, and logs, whatever is not a refusal.
func (e *exchange) failureOf(err error) *failure {
	refusal, ok := errors.AsType[*hook.Error](err)
	if !ok {
		refusal = &hook.Error{Code: hook.CodeInternal, Message: "something went wrong; the server's log says what", Cause: err}
	}
	if refusal.Cause != nil && e.request.Context().Err() == nil {
		e.style.router.log.Error("request failed", "method", e.request.Method, "path", e.request.URL.Path, "error", refusal.Cause)
	}
	return &failure{refusal, cmp.Or(e.style.Statuses[refusal.Code], statuses[refusal.Code])}
}

// describe sets a failure's headers and returns its body.
func (e *exchange) describe(failed *failure) any {
	header := e.writer.Header()
	header.Set("Content-Type", e.style.ErrorType)
	if wait := failed.refusal.RetryAfter; wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	if failed.refusal.Code == hook.CodeUnauthenticated {
		header.Set("WWW-Authenticate", "Bearer")
	}
	return e.style.errorBody(e.request, failed.GetStatus(), failed.refusal)
}

func (e *exchange) fail(err error) {
	failed := e.failureOf(err)
	body := e.describe(failed)
	e.writer.WriteHeader(failed.GetStatus())
	_ = Encode(e.writer, body) // fails only when the caller has gone
}

// restyleErrors gives the handlers' errors, and huma's own about parameters, the shape of their style.
func restyleErrors(ctx huma.Context, _ string, body any) (any, error) {
	switch body := body.(type) {
	case *failure:
		return exchangeOf(ctx.Context()).describe(body), nil
	case *huma.ErrorModel:
		refusal := hook.Errorf(hook.CodeInvalid, "%s", body.Detail)
		if len(body.Errors) > 0 {
			_, name, _ := strings.Cut(body.Errors[0].Location, ".")
			refusal.Field, refusal.Message = hook.Printable(name, hook.MaxNameBytes), body.Errors[0].Message
			if strings.HasPrefix(refusal.Message, "unknown") {
				refusal.Code = hook.CodeUnknownField
			}
		}
		current := exchangeOf(ctx.Context())
		return current.describe(current.failureOf(refusal)), nil
	default:
		return body, nil
	}
}
