package server

import (
	"context"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/engine/alert"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// readSettings checks the settings, and builds the components that depend only on them. It does not open the database.
func (s *Server) readSettings(ctx context.Context) error {
	if err := s.settings.check(); err != nil {
		return err
	}
	if err := s.loadProfiles(); err != nil {
		return err
	}
	if err := s.loadProxies(); err != nil {
		return err
	}
	if err := s.loadCertificate(); err != nil {
		return err
	}
	if err := s.loadMailer(); err != nil {
		return err
	}
	if err := s.loadSignOn(); err != nil {
		return err
	}
	if err := s.loadBrand(); err != nil {
		return err
	}
	if err := s.startTelemetry(ctx); err != nil {
		return err
	}
	return s.loadDestinations()
}

func (s *Server) loadProfiles() error {
	profiles, err := s.settings.CompileProfiles()
	if err != nil {
		return err
	}
	for _, name := range s.settings.OfferedProfiles {
		if _, err := profiles.Find("--offered-profiles", strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	s.profiles = profiles
	return nil
}

func (s *Server) loadProxies() error {
	networks, err := hook.ParseNetworks("--trusted-proxies", s.settings.TrustedProxies)
	if err != nil {
		return err
	}
	s.proxies = networks
	return nil
}

func (s *Server) loadCertificate() error {
	if s.settings.TLSCert == "" {
		return nil
	}
	s.certificate = &certificate{chainPath: s.settings.TLSCert, keyPath: s.settings.TLSKey, log: s.log}
	return s.certificate.load()
}

func (s *Server) loadMailer() error {
	if s.settings.SMTPURL == "" {
		return nil
	}
	roots, err := s.settings.roots()
	if err != nil {
		return err
	}
	s.mailer, err = alert.NewMailer(s.settings.SMTPURL, s.settings.MailFrom, roots)
	return err
}

func (s *Server) loadBrand() error {
	settings := &s.settings
	brand, err := console.NewBrand(settings.BrandName, settings.BrandLogo, settings.BrandColor, settings.FrameOrigins)
	if err != nil {
		return err
	}
	s.brand = brand
	return nil
}

func (s *Server) startTelemetry(ctx context.Context) error {
	traces, err := telemetry.NewTraces(ctx, s.log)
	if err != nil {
		return err
	}
	s.traces = traces
	s.closers = append(s.closers, traces.Close)
	s.metrics = telemetry.NewMetrics()
	return nil
}

func (s *Server) loadDestinations() error {
	openFiles := openFileLimit()
	warnOfFewFiles(openFiles, s.log)
	s.sockets = divideFiles(openFiles)

	addressGuard := guard.Guard{OnBlock: s.metrics.GuardRefused, Sockets: &guard.Sockets{Max: s.sockets.outbound}}
	if s.settings.DatabaseURL != "" {
		// A node whose leases have expired must not send, because another node may have taken over its webhooks.
		addressGuard.MayWrite = func() bool { return s.leases.Outlast(0) }
	}
	destinations, err := s.settings.NewDestinations(addressGuard)
	if err != nil {
		return err
	}
	s.destinations = destinations
	return nil
}
