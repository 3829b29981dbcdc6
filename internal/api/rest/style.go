package rest

import (
	"errors"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Style is a family of routes under one prefix, with one shape of error.
type Style struct {
	router      *Router
	prefix      string
	errorType   string
	errorSchema *huma.Schema
	errorBody   func(status int, refusal *hook.Error) any
}

// NewStyle serves prefix. Its errors are made by describe and sent as contentType.
func NewStyle[Body any](router *Router, prefix, contentType string, describe func(status int, refusal *hook.Error) Body) *Style {
	style := &Style{
		router: router, prefix: prefix, errorType: contentType,
		errorSchema: router.Document().Components.Schemas.Schema(reflect.TypeFor[Body](), true, ""),
		errorBody:   func(status int, refusal *hook.Error) any { return describe(status, refusal) },
	}
	router.public.HandleFunc(prefix+"/", style.serve)
	router.routes.HandleFunc(prefix+"/", style.unrouted)
	return style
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
	hook.CodeUnavailable:       http.StatusServiceUnavailable,
}

// StatusOf returns the HTTP status of a refusal.
func StatusOf(code hook.Code) int { return statuses[code] }

// failure carries a refusal through huma, to restyleErrors.
type failure struct{ refusal *hook.Error }

func (f *failure) Error() string  { return f.refusal.Detail() }
func (f *failure) GetStatus() int { return statuses[f.refusal.Code] }

// failureOf keeps from the caller, and logs, whatever is not a refusal.
func (e *exchange) failureOf(err error) *failure {
	refusal, ok := errors.AsType[*hook.Error](err)
	if !ok {
		refusal = &hook.Error{Code: hook.CodeInternal, Message: "something went wrong; the server's log says what", Cause: err}
	}
	if refusal.Cause != nil && e.request.Context().Err() == nil {
		e.style.router.log.Error("request failed", "method", e.request.Method, "path", e.request.URL.Path, "error", refusal.Cause)
	}
	return &failure{refusal}
}

// describe sets a failure's headers and returns its body.
func (e *exchange) describe(failed *failure) any {
	header := e.writer.Header()
	header.Set("Content-Type", e.style.errorType)
	if wait := failed.refusal.RetryAfter; wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	if failed.refusal.Code == hook.CodeUnauthenticated {
		header.Set("WWW-Authenticate", "Bearer")
	}
	return e.style.errorBody(failed.GetStatus(), failed.refusal)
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
		refusal := hook.Refuse(hook.CodeInvalid, "%s", body.Detail)
		if len(body.Errors) > 0 {
			_, name, _ := strings.Cut(body.Errors[0].Location, ".")
			refusal.Field, refusal.Message = hook.Printable(name, hook.MaxNameBytes), body.Errors[0].Message
			if strings.HasPrefix(refusal.Message, "unknown") {
				refusal.Code = hook.CodeUnknownField
			}
		}
		return exchangeOf(ctx.Context()).describe(&failure{refusal}), nil
	default:
		return body, nil
	}
}
