package server

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/api/svix"
	v1 "github.com/arauto-webhooks/arauto/internal/api/v1"
	"github.com/arauto-webhooks/arauto/internal/api/xuru"
	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func (s *Server) routes() http.Handler {
	mux := s.probes()
	public, _ := url.Parse(s.settings.PublicURL) // which has been checked
	basePath := strings.TrimRight(public.EscapedPath(), "/")
	router := rest.NewRouter(mux, basePath, s.services, s.db.Limits, s.log)
	own := v1.Register(router, s.services)
	xuru.Register(router, s.services)
	svix.Register(router, s.services, s.db.Ping)
	mux.Handle("/console/", console.New(console.Options{
		Services: s.services, Profiles: s.profiles, DefaultProfile: s.settings.DefaultProfile,
		Document: router.Document(), Brand: s.brand, PublicURL: s.publicURL(), BasePath: basePath, Log: s.log,
		OfferedProfiles: s.settings.OfferedProfiles, DestinationFields: s.destinations.Brokers.Fields(), PracticeURL: s.settings.PracticeURL,
		SendsMail: s.settings.SMTPURL != "",
	}))
	for _, pattern := range []string{"GET /{$}", "GET /console"} {
		mux.Handle(pattern, http.RedirectHandler(basePath+"/console/", http.StatusSeeOther))
	}
	mux.Handle("GET /metrics", own.ForOperator(s.metrics.Handler()))
	return s.metrics.CountRequests(s.traces.Continue(s.proxies.seeThrough(accounted(mux))))
}

// accounted opens the account that a request's work is charged to. Authentication then names its org.
func accounted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		account := &limit.Account{OrgID: limit.Unauthenticated, IsRequest: true}
		defer account.Close()
		next.ServeHTTP(w, request.WithContext(limit.With(request.Context(), account)))
	})
}

func (s *Server) metricsRoutes() http.Handler {
	mux := s.probes()
	mux.Handle("GET /metrics", s.metrics.Handler())
	return mux
}

func (s *Server) probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	return mux
}

func (s *Server) ready(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithTimeout(request.Context(), 2*time.Second)
	defer cancel()
	if s.db.Ping(ctx) != nil {
		http.Error(w, "the database is unavailable, or does not commit", http.StatusServiceUnavailable)
		return
	}
	if err := s.dispatcher.Check(); err != nil {
		http.Error(w, "this node cannot send: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
	if held := s.describeHolds(ctx); held != "" {
		_, _ = io.WriteString(w, held+"\n")
	}
}

// describeHolds returns "" if nothing is on hold, or if that cannot be read.
func (s *Server) describeHolds(ctx context.Context) string {
	upkeep := limit.With(ctx, new(limit.Account)) // A probe must not wait behind requests.
	held, _ := engine.Read(upkeep, s.db, func(tx *store.Tx) (hook.OrgSet, error) { return tx.Holds().HeldOrgs() })
	switch {
	case held.All:
		return "sending is on hold in every org"
	case len(held.IDs) > 0:
		return "sending is on hold in some orgs"
	default:
		return ""
	}
}
