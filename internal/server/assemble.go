package server

import (
	"context"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/commit"

	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/engine/dispatch"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// clusterPoll is how soon a node notices another's work when no hint reaches it, as behind PgBouncer.
const clusterPoll = 250 * time.Millisecond

func (s *Server) readSettings(ctx context.Context) (err error) {
	if err := s.settings.check(); err != nil {
		return err
	}
	if s.profiles, err = s.settings.CompileProfiles(); err != nil {
		return err
	}
	for _, name := range s.settings.OfferedProfiles {
		if _, err := s.profiles.Find("--offered-profiles", strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	if s.proxies, err = hook.ParseNetworks("--trusted-proxies", s.settings.TrustedProxies); err != nil {
		return err
	}
	if s.settings.TLSCert != "" {
		s.certificate = &certificate{chainPath: s.settings.TLSCert, keyPath: s.settings.TLSKey, log: s.log}
		if err := s.certificate.load(); err != nil {
			return err
		}
	}
	if s.mailer, err = s.settings.newMailer(); err != nil {
		return err
	}
	if s.brand, err = console.NewBrand(s.settings.BrandName, s.settings.BrandLogo, s.settings.BrandColor, s.settings.FrameOrigins); err != nil {
		return err
	}
	if s.traces, err = telemetry.NewTraces(ctx, s.log); err != nil {
		return err
	}
	s.closers, s.metrics = append(s.closers, s.traces.Close), telemetry.NewMetrics()
	s.files = divideFiles(openFileLimit(), s.log)
	addresses := guard.Guard{OnBlock: s.metrics.GuardRefused, Sockets: &guard.Sockets{Max: s.files.outbound}}
	if s.settings.DatabaseURL != "" {
		addresses.MayWrite = func() bool { return s.leases.Outlast(0) }
	}
	s.destinations, err = s.settings.NewDestinations(addresses)
	return err
}

func (s *Server) joinCluster(ctx context.Context) (err error) {
	if !s.db.IsShared() {
		return nil
	}
	if s.leases, err = dispatch.Join(ctx, s.db.Store, s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, s.leases.Leave)
	s.workers = append(s.workers, s.db.ExchangeHints, func(ctx context.Context) { s.services.Feed.Follow(ctx, clusterPoll) })
	return nil
}

// assemble connects the engine and the services to the store.
func (s *Server) assemble(context.Context) error {
	settings := &s.settings
	committer := commit.Start(s.db)
	s.closers = append(s.closers, func() error {
		committer.Stop()
		return nil
	})
	ingester := ingest.New(ingest.Options{
		DB:         s.db,
		Committer:  committer,
		Log:        s.log,
		Metrics:    s.metrics,
		APIVersion: settings.APIVersion,
	})
	jobs := job.NewRunner(job.Options{
		DB:        s.db,
		Ingester:  ingester,
		Log:       s.log,
		Metrics:   s.metrics,
		Retention: settings.Retention,
	})
	s.services = service.New(service.Options{
		DB:                s.db,
		Ingester:          ingester,
		Jobs:              jobs,
		Profiles:          s.profiles,
		Destinations:      s.destinations,
		Traces:            s.traces,
		DefaultProfile:    settings.DefaultProfile,
		PublicURL:         s.publicURL(),
		APIVersion:        settings.APIVersion,
		Retention:         settings.Retention,
		RequestsPerMinute: settings.APIRequestsPerMinute,
	})

	dispatching := dispatch.Options{
		DB:           s.db,
		Committer:    committer,
		Profiles:     s.profiles,
		Destinations: s.destinations,
		Log:          s.log,
		Metrics:      s.metrics,
		Traces:       s.traces,
		Leases:       s.leases,
	}
	if s.db.IsShared() {
		dispatching.PollInterval = clusterPoll
	}
	s.dispatcher = dispatch.New(dispatching)

	announcer := &alert.Announcer{
		DB:        s.db,
		Log:       s.log,
		Mailer:    s.mailer,
		PublicURL: s.publicURL(),
		AlertsOrg: hook.OrgName(settings.AlertsOrg),
		Ingester:  ingester,
	}
	sweeper := &janitor.Janitor{
		DB:             s.db,
		Log:            s.log,
		Retention:      settings.Retention,
		AbandonAfter:   settings.AbandonAfter,
		AuditRetention: settings.AuditRetention,
		AlertChannels:  announcer.Channels(),
	}

	s.metrics.Watch(s.db, s.leases.Owned, s.dispatcher.Check)
	s.workers = append(s.workers, s.dispatcher.Run, jobs.Run, sweeper.Run, announcer.Run, s.db.FinishMigration)
	return nil
}
