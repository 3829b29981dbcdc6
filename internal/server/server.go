// Package server turns settings into a running Arauto, and stops it cleanly.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/engine"

	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/engine/dispatch"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/source"
	"github.com/arauto-webhooks/arauto/internal/source/outbox"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// Server is an Arauto that has its database and its port.
type Server struct {
	// URL is where the API listens.
	URL string
	// NewOperatorKey is the key generated on a first run, to be shown once.
	NewOperatorKey string

	settings     Settings
	log          *slog.Logger
	profiles     profile.Set
	destinations destination.Kinds
	brand        *console.Brand
	mailer       *alert.Mailer
	db           *engine.DB
	services     *service.Services
	metrics      *telemetry.Metrics
	traces       *telemetry.Traces
	dispatcher   *dispatch.Dispatcher
	files        files
	proxies      proxies
	consumers    []*source.Consumer
	// certificate and outbox are nil unless they are set up.
	certificate *certificate
	outbox      *outbox.Source
	// leases is nil on SQLite.
	leases                    *dispatch.Leases
	listener, metricsListener net.Listener
	// workers run until their context ends.
	workers []func(context.Context)
	// closers undo Open, last first.
	closers []func() error
}

// Open does all that can fail at start-up. The caller must then call Run.
func Open(ctx context.Context, settings Settings, logs io.Writer) (*Server, error) {
	s := &Server{settings: settings, log: newLogger(settings, logs)}
	for _, step := range []func(context.Context) error{
		s.readSettings, s.readSources, s.checkQueueKinds, s.openStore,
		s.listen, s.joinCluster, s.assemble, s.addSources, s.setUpOperatorKey,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (s *Server) publicURL() string {
	// No browser can go to the address that stands for all of them.
	reachable := strings.NewReplacer("//[::]:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(s.URL)
	return strings.TrimRight(cmp.Or(s.settings.PublicURL, reachable), "/")
}

func newLogger(settings Settings, logs io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.LogLevel}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(logs, options))
	}
	return slog.New(slog.NewTextHandler(logs, options))
}

func (s *Server) openStore(ctx context.Context) error {
	unlock, err := s.settings.Lock()
	if err != nil {
		return err
	}
	s.closers, s.settings.isOwner, s.settings.log = append(s.closers, unlock), true, s.log
	opened, err := s.settings.Open(ctx)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, opened.Close)
	s.db = engine.NewDB(opened, limit.Machine{
		SendMemory:      s.settings.SendMemory << 20,
		InboundSockets:  s.files.inbound,
		OutboundSockets: s.files.outbound,
	})

	inUse, err := engine.Read(ctx, s.db, func(tx *store.Tx) ([]string, error) { return tx.All().Webhooks().ProfilesInUse() })
	if err != nil {
		return fmt.Errorf("list the profiles in use: %w", err)
	}
	return s.checkProfiles(inUse)
}

func (s *Server) checkProfiles(inUse []string) error {
	for _, name := range inUse {
		if s.profiles[name] == nil {
			return fmt.Errorf("webhooks use the profile %q, which is missing; add [profiles.%s] to the file that --config names", name, name)
		}
	}
	return nil
}

func (s *Server) listen(ctx context.Context) (err error) {
	if s.listener, err = s.bind(ctx, "--listen", s.settings.Listen); err != nil {
		return err
	}
	s.URL = "http://" + s.listener.Addr().String()
	if s.certificate != nil {
		s.URL, s.listener = "https://"+s.listener.Addr().String(), s.certificate.serve(s.listener)
		s.workers = append(s.workers, s.certificate.watch)
	}
	if s.settings.MetricsListen != "" {
		s.metricsListener, err = s.bind(ctx, "--metrics-listen", s.settings.MetricsListen)
	}
	return err
}

func (s *Server) bind(ctx context.Context, setting, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s.closers = append(s.closers, func() error {
		_ = listener.Close() // closed already, if it was served
		return nil
	})
	return listener, nil
}

// setUpOperatorKey comes last, so that a generated key is never lost to a later error.
func (s *Server) setUpOperatorKey(ctx context.Context) error {
	const guessable = 16
	given := s.settings.OperatorKey
	if given == "" {
		issued, err := s.services.OperatorKeys.CreateFirst(ctx)
		if issued != nil {
			s.NewOperatorKey = issued.Text
		}
		return err
	}
	switch key, err := s.services.OperatorKeys.Adopt(ctx, given); {
	case err != nil:
		return err
	case !key.IsOperatorKey():
		return errors.New("--operator-key: is an org's key")
	case !key.RevokedAt.IsZero():
		s.log.Warn("the key in --operator-key was revoked, and stays so")
	case len(given) < guessable:
		s.log.Warn("the key in --operator-key is short enough to guess")
	}
	return nil
}

// Run serves until ctx ends. It then finishes the requests and the attempts in
// flight, records them, and closes the database.
func (s *Server) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var working sync.WaitGroup
	for _, work := range s.workers {
		working.Go(func() { work(ctx) })
	}
	s.log.Info("listening", "url", s.URL)
	if held := s.describeHolds(ctx); held != "" {
		s.log.Warn(held + "; arauto hold status says since when and why")
	}
	defer context.AfterFunc(ctx, s.services.Feed.EndPolls)()
	if s.metricsListener != nil {
		s.log.Info("serving metrics", "url", "http://"+s.metricsListener.Addr().String()+"/metrics")
		working.Go(func() {
			if err := serve(ctx, s.metricsListener, s.metricsRoutes(), metricsConnections, s.log); err != nil {
				s.log.Error("cannot serve metrics", "error", err)
			}
		})
	}
	err := serve(ctx, s.listener, s.routes(), s.files.inbound, s.log)
	stop()
	working.Wait()
	s.destinations.Close()
	s.log.Info("stopped")
	return errors.Join(err, s.close())
}

func (s *Server) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
