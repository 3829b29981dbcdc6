package server

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db/postgres"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// ConnectionsPerNode is the most connections that one node opens to PostgreSQL.
const ConnectionsPerNode = postgres.ConnectionsPerNode

// ErrWrongMasterKey means that the database's keys are wrapped with another master key.
var ErrWrongMasterKey = store.ErrWrongMasterKey

// DatabaseSurvey is the size, the age and the contents of a database.
type DatabaseSurvey = store.Survey

// PostgresSurvey has the settings of a PostgreSQL server, as they apply to Arauto's user.
type PostgresSurvey = postgres.Survey

// Survey describes the environment that a server would run in, and the state of its dependencies.
type Survey struct {
	OpenFiles int64
	// Certificate is nil without TLS.
	Certificate *x509.Certificate
	// Database is nil if the SQLite file does not exist yet, or if DatabaseError is set.
	Database                 *DatabaseSurvey
	DatabaseError, MailError error
	// Sources has each source's error by name. The error is nil if the source can be read.
	Sources map[string]error
	// SignOn is nil without single sign-on.
	SignOn *SignOnSurvey
}

// probeTimeout limits each of a survey's connections.
const probeTimeout = 10 * time.Second

// Look checks the server's dependencies and returns a Survey. It changes nothing.
// It returns an error for a setting that a server would reject.
func Look(ctx context.Context, settings Settings) (*Survey, error) {
	s := &Server{settings: settings, log: slog.New(slog.DiscardHandler)}
	survey, err := s.survey(ctx)
	return survey, errors.Join(err, s.close())
}

func (s *Server) survey(ctx context.Context) (*Survey, error) {
	if err := s.readSettings(ctx); err != nil {
		return nil, err
	}
	if err := s.readSources(ctx); err != nil {
		return nil, err
	}

	survey := &Survey{OpenFiles: openFileLimit(), Sources: map[string]error{}}
	survey.Database, survey.DatabaseError = s.settings.survey(ctx, hook.OrgName(s.settings.AlertsOrg))
	if survey.Database != nil {
		if err := s.checkProfiles(survey.Database.Profiles); err != nil {
			return nil, err
		}
	}

	if s.certificate != nil {
		survey.Certificate = s.certificate.current.Load().Leaf
	}
	if s.provider != nil {
		survey.SignOn = s.surveySignOn(ctx, survey.Database)
	}
	if s.mailer != nil {
		survey.MailError = s.probeMail(ctx)
	}
	if s.outbox != nil {
		survey.Sources[outboxName] = probeSource(ctx, s.outbox)
	}
	for _, consumer := range s.consumers {
		survey.Sources[consumer.Settings.Name] = probeSource(ctx, consumer)
	}
	return survey, nil
}

func (s *Server) probeMail(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return s.mailer.Probe(ctx, s.settings.PublicURL)
}

func probeSource(ctx context.Context, probed source.Source) error {
	defer probed.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return probed.Probe(ctx)
}

// survey inspects the database. It returns nil if the SQLite file does not exist yet.
func (s *Storage) survey(ctx context.Context, alertsOrg hook.OrgName) (*store.Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	key, err := s.readMasterKey()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", s.masterKeySource(), err)
	}
	previous, err := s.readPreviousMasterKey()
	if err != nil {
		return nil, err
	}
	if s.IsNew() {
		return nil, nil
	}

	options := store.Options{PostgresURL: s.DatabaseURL, MasterKey: key, PreviousMasterKey: previous}
	if s.DatabaseURL == "" {
		options.Path = s.databasePath()
	}
	return store.Inspect(ctx, options, alertsOrg)
}
