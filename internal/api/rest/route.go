package rest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const maxBodyBytes = 2 << 20

// Route describes an operation.
type Route struct {
	// Pattern is a method and a path under the style's prefix, such as "POST /events".
	Pattern string
	ID      string
	Tag     string
	Summary string
	// Description says what the key needs, and what the summary leaves out.
	Description string
	// Status is 200 if zero, or 204 where the answer is None.
	Status int
	// OtherStatus is that of an answer for which the handler called [AnswerWith].
	OtherStatus int
	// Conditional is for a change that honours If-Match.
	Conditional bool
	// MaxBodyBytes is 2 MiB if zero.
	MaxBodyBytes int64
	OptionalBody bool
	// NotIdempotent is for a POST that takes no Idempotency-Key.
	NotIdempotent bool
}

// None stands for parameters, a body or an answer that a route does not have.
type None struct{}

// Handler serves a route. Params has huma's path and query tags.
type Handler[Params, Body, Answer any] func(ctx context.Context, caller *service.Caller, params *Params, body *Body) (*Answer, error)

type output[Answer any] struct {
	Status int
	Body   *Answer
}

// Handle registers a route. huma reads its parameters and writes its answer, but
// the body is read here, because huma would decode it twice.
func Handle[Params, Body, Answer any](style *Style, route Route, handler Handler[Params, Body, Answer]) {
	method, path, _ := strings.Cut(route.Pattern, " ")
	operation := huma.Operation{
		Method: method, Path: style.Prefix + path, OperationID: route.ID, Tags: []string{route.Tag},
		Summary: route.Summary, Description: route.Description, DefaultStatus: route.Status,
	}
	idempotent := method == http.MethodPost && !route.NotIdempotent
	bodyIsOptional := route.OptionalBody || isNone[Body]()
	var pathParams []string
	serve := func(ctx context.Context, params *Params) (*output[Answer], error) {
		current, body := exchangeOf(ctx), new(Body)
		raw, err := current.read(pathParams, cmp.Or(route.MaxBodyBytes, maxBodyBytes), idempotent)
		if err == nil {
			decode := func() { err = decodeBody(current.request.Header, raw, body, bodyIsOptional) }
			if len(raw) <= freeBytes {
				decode()
			} else if refusal := style.router.processors.Run(ctx, decode); refusal != nil {
				err = refusal
			}
		}
		answer := new(output[Answer])
		if current.status = cmp.Or(route.Status, http.StatusOK); route.Conditional {
			current.caller.Versions = versionsIn(current.request.Header.Values("If-Match"))
		}
		if err == nil {
			answer.Body, err = handler(ctx, current.caller, params, body)
		}
		if err != nil {
			return nil, current.failureOf(err)
		}
		answer.Status = current.status
		describeAnswer(current.writer.Header(), style.router.basePath, answer.Body, answer.Status)
		return answer, nil
	}
	if isNone[Answer]() {
		huma.Register(style.router.api, operation, func(ctx context.Context, params *Params) (*None, error) {
			_, err := serve(ctx, params)
			return nil, err
		})
	} else {
		huma.Register(style.router.api, operation, serve)
	}

	documented := style.documented(&operation)
	for _, param := range documented.Parameters {
		if param.In == "path" {
			pathParams = append(pathParams, param.Name)
		}
	}
	documentHeaders[Answer](documented, route)
	style.document(documented, idempotent)
	if !isNone[Body]() {
		schema := style.router.Document().Components.Schemas.Schema(reflect.TypeFor[Body](), true, "")
		documented.RequestBody = &huma.RequestBody{Required: !route.OptionalBody, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
	}
}

func isNone[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[None]() }

// documented returns the document's own copy of an operation, which huma's handler does not look at.
func (s *Style) documented(operation *huma.Operation) *huma.Operation {
	item := s.router.Document().Paths[operation.Path]
	entry := map[string]**huma.Operation{
		http.MethodGet: &item.Get, http.MethodPost: &item.Post, http.MethodPut: &item.Put, http.MethodPatch: &item.Patch, http.MethodDelete: &item.Delete,
	}[operation.Method]
	*entry = new(**entry)
	return *entry
}

// document adds what every route of the style has.
func (s *Style) document(operation *huma.Operation, idempotent bool) {
	header := func(name, description string) {
		operation.Parameters = append(operation.Parameters, &huma.Param{Name: name, In: "header", Description: description, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	if !s.OrgInPath {
		header("Arauto-Org", "With an operator key: the org to act in, as id:7, external:acme or acme. A bare number is an id, unless it is ambiguous.")
	}
	if idempotent {
		header("Idempotency-Key", "For 24 hours, the same request under this key gets the first successful answer.")
	}
	operation.Responses["default"] = &huma.Response{Description: "An error.", Content: map[string]*huma.MediaType{s.ErrorType: {Schema: s.errorSchema}}}
	schemas := s.router.Document().Components.Schemas.Map()
	delete(schemas, "ErrorModel") // huma's own error, which no route sends
	delete(schemas, "ErrorDetail")
}

// read checks what huma does not, and returns the body.
func (e *exchange) read(pathParams []string, limit int64, idempotent bool) ([]byte, error) {
	for _, name := range pathParams {
		if err := hook.CheckParameter(name, e.request.PathValue(name)); err != nil {
			return nil, err
		}
	}
	raw, err := e.readBody(limit)
	key := e.request.Header.Get("Idempotency-Key")
	if err != nil || !idempotent || key == "" {
		return raw, err
	}
	if e.style.OrgInPath {
		address := sha256.Sum256([]byte(e.request.URL.Path + "?" + key))
		return raw, cmp.Or(hook.CheckName("Idempotency-Key", key), e.caller.Idempotent(hex.EncodeToString(address[:]), address))
	}
	fingerprint := sha256.New()
	fingerprint.Write([]byte(strconv.Quote(e.request.URL.Path)))
	fingerprint.Write(raw)
	if header := e.request.Header; header.Get("Ce-Specversion") != "" { // a CloudEvent in binary mode is partly in the headers
		_, _ = fmt.Fprintf(fingerprint, "%q", []string{header.Get("Ce-Id"), header.Get("Ce-Source"), header.Get("Ce-Type"), header.Get("Ce-Subject")})
	}
	if org := e.request.Header.Get("Ce-Org"); org != "" {
		fingerprint.Write([]byte(strconv.Quote(org)))
	}
	return raw, e.caller.Idempotent(key, [sha256.Size]byte(fingerprint.Sum(nil)))
}
