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

// ErrWrongMasterKey means that the database's secrets were encrypted under another master key.
var ErrWrongMasterKey = store.ErrWrongMasterKey

// DatabaseSurvey is the size, the age and the contents of a database.
type DatabaseSurvey = store.Survey

// PostgresSurvey has the settings of a PostgreSQL server, as they apply to Arauto's user.
type PostgresSurvey = postgres.Survey

// Survey is what a server would find around it.
type Survey struct {
	OpenFiles int64
	// Certificate is nil without TLS.
	Certificate *x509.Certificate
	// Database is nil for a SQLite file that is yet to be made, or if there is a DatabaseError.
	Database                 *DatabaseSurvey
	DatabaseError, MailError error
	// Sources are nil, by name, where they can be read.
	Sources map[string]error
}

// Look makes a survey, and changes nothing. Its error is that of a setting which a server would refuse.
func Look(ctx context.Context, settings Settings) (_ *Survey, err error) {
	s := &Server{settings: settings, log: slog.New(slog.DiscardHandler)}
	defer func() { err = errors.Join(err, s.close()) }()
	for _, step := range []func(context.Context) error{s.readSettings, s.readSources} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	briefly := func(probe func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return probe(ctx)
	}
	survey := &Survey{OpenFiles: openFileLimit(), Sources: map[string]error{}}
	survey.DatabaseError = briefly(func(ctx context.Context) (err error) {
		survey.Database, err = s.settings.survey(ctx, hook.OrgName(settings.AlertsOrg))
		return err
	})
	if survey.Database != nil {
		if err := s.checkProfiles(survey.Database.Profiles); err != nil {
			return nil, err
		}
	}
	if s.certificate != nil {
		survey.Certificate = s.certificate.current.Load().Leaf
	}
	if s.mailer != nil {
		survey.MailError = briefly(func(ctx context.Context) error { return s.mailer.Probe(ctx, settings.PublicURL) })
	}
	probe := func(name string, probed source.Source) {
		defer probed.Close()
		survey.Sources[name] = briefly(probed.Probe)
	}
	if s.outbox != nil {
		probe(outboxName, s.outbox)
	}
	for _, consumer := range s.consumers {
		probe(consumer.Settings.Name, consumer)
	}
	return survey, nil
}

func (s *Storage) survey(ctx context.Context, org hook.OrgName) (_ *store.Survey, err error) {
	options, source := store.Options{PostgresURL: s.DatabaseURL}, ""
	if s.DatabaseURL == "" {
		options.Path = s.databasePath()
	}
	if options.MasterKey, source, err = s.givenMasterKey(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	if s.IsNew() {
		return nil, nil
	}
	return store.Inspect(ctx, options, org)
}
