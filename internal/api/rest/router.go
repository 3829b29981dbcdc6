// Package rest is what the API styles share: authentication, reading a request
// once and strictly, answering errors, and the OpenAPI document, which is
// generated from the routes as they are registered.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/version"
)

func init() { huma.DefaultArrayNullable = false }

// Router serves the routes of every style.
type Router struct {
	auth       *service.Auth
	limits     *service.RateLimits
	processors *limit.Pool
	log        *slog.Logger
	// public is the server's mux, and routes the one behind authentication.
	public, routes *http.ServeMux
	api            huma.API
	// basePath is what a proxy strips from each path.
	basePath     string
	documentPath string
	bodies       *budget
}

// NewRouter returns a router whose styles, and /openapi.json, are served by mux.
func NewRouter(mux *http.ServeMux, basePath string, services *service.Services, processors *limit.Pool, log *slog.Logger) *Router {
	router := &Router{auth: services.Auth, limits: services.RateLimits, processors: processors, log: log, public: mux, basePath: basePath, bodies: &budget{byOrg: map[int64]int{}}}
	return router.WithDocument("/openapi.json", "Publish events, and have them signed and delivered to each customer's webhooks, in order.")
}

// WithDocument returns a router with the same limits, whose styles are described in a document of their own.
func (r Router) WithDocument(path, description string) *Router {
	router := &r
	router.routes, router.documentPath = http.NewServeMux(), path
	router.api = humago.New(router.routes, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title: "Arauto", Version: version.String(), License: &huma.License{Name: "MIT", Identifier: "MIT"},
				Description: description,
			},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer),
				SecuritySchemes: map[string]*huma.SecurityScheme{
					"bearer": {Type: "http", Scheme: "bearer"},
					"apiKey": {Type: "apiKey", In: "header", Name: "X-API-Key"},
				},
			},
			Security: []map[string][]string{{"bearer": {}}, {"apiKey": {}}},
		},
		Formats:                      map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{restyleErrors},
	})
	if r.basePath != "" {
		router.Document().Servers = []*huma.Server{{URL: r.basePath}}
	}
	router.public.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = Encode(w, router.Document())
	})
	return router
}

// Document describes the routes registered so far.
func (r *Router) Document() *huma.OpenAPI { return r.api.OpenAPI() }

var jsonFormat = huma.Format{Marshal: writeAnswer, Unmarshal: json.Unmarshal}

// writeAnswer keeps quiet about a caller who has gone: huma would set a second status, which net/http logs as an error of ours.
func writeAnswer(w io.Writer, body any) error {
	if stream, isStream := body.(*Stream); isStream {
		stream.send(w)
		return nil
	}
	err := Encode(w, body)
	if _, gone := errors.AsType[*net.OpError](err); gone {
		return nil
	}
	return err
}

// Encode writes JSON, leaving <, > and & as they are: data must reach the feed as published.
func Encode[Value any](w io.Writer, value Value) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// exchange is one request on its way through a style.
type exchange struct {
	style   *Style
	writer  http.ResponseWriter
	request *http.Request
	caller  *service.Caller
	body    countedBody
	status  int // of a successful answer
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	current, _ := ctx.Value(exchangeKey{}).(*exchange)
	return current
}

// serve authenticates before it routes, so that every answer to a key, a 404 too, is in its style.
func (s *Style) serve(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	current := &exchange{style: s, writer: w, request: request}
	if err := current.admit(); err != nil {
		current.fail(err)
		return
	}
	current.body = countedBody{ReadCloser: request.Body, budget: s.router.bodies, orgID: current.caller.OwnOrgID()}
	defer current.body.release()
	current.request = request.WithContext(context.WithValue(request.Context(), exchangeKey{}, current))
	if path := request.URL.Path; s.TrailingSlash && strings.HasSuffix(path, "/") {
		trimmed := *request.URL
		trimmed.Path, trimmed.RawPath, current.request.URL = strings.TrimSuffix(path, "/"), strings.TrimSuffix(trimmed.RawPath, "/"), &trimmed
	}
	s.router.routes.ServeHTTP(w, current.request)
}

func (e *exchange) admit() (err error) {
	ctx := e.request.Context()
	peer, _ := netip.ParseAddrPort(e.request.RemoteAddr) // the socket's, or the one that a trusted proxy named
	if e.caller, err = e.style.router.auth.Identify(ctx, keyText(e.request.Header), peer.Addr()); err != nil {
		return err
	}
	if err := e.spend(); err != nil {
		return err
	}
	// A gateway may add its line after one that its own client sent.
	if len(e.request.Header.Values("Arauto-Org")) > 1 {
		return hook.Errorf(hook.CodeMalformed, "is given more than once").WithField("Arauto-Org")
	}
	for _, name := range e.request.Header.Values("Arauto-Org") {
		// A script's unset variable must not widen a request to all orgs.
		if name == "" {
			return hook.Errorf(hook.CodeMalformed, "is empty; name an org, or leave the header out").WithField("Arauto-Org")
		}
		if err := e.style.router.auth.Enter(ctx, e.caller, "Arauto-Org", hook.OrgName(name)); err != nil {
			return err
		}
	}
	if e.request.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(e.request.URL.RawQuery)
	if err != nil {
		return hook.Errorf(hook.CodeMalformed, "the query string is malformed: %s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	for name, values := range query {
		if err := hook.CheckParameter(hook.Printable(name, hook.MaxNameBytes), strings.Join(values, "")); err != nil {
			return err
		}
	}
	return nil
}

// spend counts the request against its org's limit, and tells the caller what is left.
func (e *exchange) spend() error {
	allowance, err := e.style.router.limits.Spend(e.request.Context(), e.caller)
	if allowance != nil {
		header := e.writer.Header()
		header.Set("X-RateLimit-Limit", strconv.FormatInt(allowance.Limit, 10))
		header.Set("X-RateLimit-Remaining", strconv.FormatInt(allowance.Remaining, 10))
		header.Set("X-RateLimit-Reset", strconv.FormatInt(allowance.ResetAt.Add(time.Second-1).Unix(), 10))
	}
	return err
}

// ForOperator serves next only to an operator key.
func (s *Style) ForOperator(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		current := &exchange{style: s, writer: w, request: request}
		err := current.admit()
		if err == nil {
			err = current.caller.Require(auth.Operate)
		}
		if err != nil {
			current.fail(err)
			return
		}
		next.ServeHTTP(w, request)
	})
}

func keyText(header http.Header) string {
	if scheme, key, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return header.Get("X-API-Key")
}

// unrouted tells a path that does not exist from one that does not take the method.
func (s *Style) unrouted(w http.ResponseWriter, request *http.Request) {
	var allowed []string
	probe := *request
	for _, probe.Method = range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.router.routes.Handler(&probe); pattern != s.Prefix+"/" {
			allowed = append(allowed, probe.Method)
		}
	}
	refusal := hook.Errorf(hook.CodeNotFound, "no such route; %s lists them", s.router.documentPath)
	if allowed != nil {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		refusal = hook.Errorf(hook.CodeMethodNotAllowed, "this route takes only %s", strings.Join(allowed, ", "))
	}
	exchangeOf(request.Context()).fail(refusal)
}
