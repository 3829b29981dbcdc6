package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// readyTimeout limits the database work of one readiness probe.
const readyTimeout = 2 * time.Second

// probes returns a mux with /healthz and /readyz.
func (s *Server) probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	return mux
}

func (s *Server) ready(w http.ResponseWriter, request *http.Request) {
	ctx, cancel := context.WithTimeout(request.Context(), readyTimeout)
	defer cancel()

	if err := s.db.Ping(ctx); err != nil {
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

// describeHolds returns a sentence about the current holds. It returns "" if there are none, or if the read fails.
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
