package server

import (
	"context"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/engine/dispatch"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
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
	s.files, s.processors = divideFiles(openFileLimit(), s.log), limit.Processors()
	addresses := guard.Guard{OnBlock: s.metrics.GuardRefused, Sockets: &guard.Sockets{Max: s.files.outbound}}
	if s.settings.DatabaseURL != "" {
		addresses.MayWrite = func() bool { return s.leases.Outlast(0) }
	}
	s.destinations, err = s.settings.NewDestinations(addresses)
	return err
}

func (s *Server) joinCluster(ctx context.Context) (err error) {
	if !s.store.IsShared() {
		return nil
	}
	if s.leases, err = dispatch.Join(ctx, s.store, s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, s.leases.Leave)
	s.workers = append(s.workers, s.store.ExchangeHints, func(ctx context.Context) { s.services.Feed.Follow(ctx, clusterPoll) })
	return nil
}

func (s *Server) assemble(context.Context) error {
	settings := &s.settings
	requests := limit.NewPool(limit.Limits{Capacity: s.files.inbound, Headroom: 2, MaxPerOrg: hook.MaxRequestsPerOrg, Guaranteed: 1})
	ingester := ingest.New(ingest.Options{Store: s.store, Log: s.log, Metrics: s.metrics, Processors: s.processors, APIVersion: settings.APIVersion})
	s.services = service.New(service.Options{
		Store: s.store, Ingester: ingester, Profiles: s.profiles, Destinations: s.destinations, Traces: s.traces,
		DefaultProfile: settings.DefaultProfile, APIVersion: settings.APIVersion, Retention: settings.Retention,
		PublicURL: s.publicURL(), RequestsPerMinute: settings.APIRequestsPerMinute,
		Processors: s.processors, Requests: requests,
	})
	dispatching := dispatch.Options{
		Store: s.store, Profiles: s.profiles, Destinations: s.destinations, Log: s.log, Metrics: s.metrics, Traces: s.traces, Leases: s.leases,
		Memory: settings.SendMemory << 20, Sockets: s.files.outbound,
	}
	if s.store.IsShared() {
		dispatching.PollInterval = clusterPoll
	}
	announcer := &alert.Announcer{
		Store: s.store, Log: s.log, Mailer: s.mailer, PublicURL: s.publicURL(),
		AlertsOrg: hook.OrgName(settings.AlertsOrg), Ingester: ingester,
	}
	sweeper := &janitor.Janitor{
		Store: s.store, Log: s.log, AlertChannels: announcer.Channels(),
		Retention: settings.Retention, AbandonAfter: settings.AbandonAfter, AuditRetention: settings.AuditRetention,
	}
	s.dispatcher = dispatch.New(dispatching)
	s.metrics.Watch(s.store, s.leases.Owned, s.dispatcher.Check)
	s.metrics.WatchPools(s.dispatcher.Pools())
	s.metrics.WatchPools(map[string]*limit.Pool{"requests": requests, "processors": s.processors})
	s.workers = append(s.workers, s.dispatcher.Run, sweeper.Run, announcer.Run, job.New(s.store, ingester, s.log, s.metrics).Run, s.store.FinishMigration)
	return nil
}
