package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// ConnectionsPerNode are the pool's, the heartbeat's, and the one that listens.
const ConnectionsPerNode = postgresConnections + 2

// Survey is how a database stands, in any format.
type Survey struct {
	// UsedBytes are those of the events and their log. SpareBytes are in SQLite's file, and free for more.
	UsedBytes, SpareBytes int64
	// Oldest and Newest are when those events were accepted, and zero if there is none.
	Oldest, Newest time.Time
	// LastDayShare is about how much of what is stored came in the last 24 hours, from 0 to 1.
	LastDayShare float64
	// Profiles are those that some webhook has.
	Profiles []string
	// HasOrg says whether the org that was asked about is there.
	HasOrg bool
	// Postgres is nil on SQLite.
	Postgres *PostgresSurvey
}

// PostgresSurvey has the server's settings, as Arauto's user gets them.
type PostgresSurvey struct {
	Version                                       int
	Encoding, SynchronousCommit, StandbyNames     string
	Fsync, FullPageWrites, Autovacuum, IsReadOnly bool
	IsPooled                                      bool
	// Connections is how many Arauto's nodes may have between them, beside those that other programs have now.
	Connections int
	// ClockLead is how far the server's clock is ahead of this machine's, at least.
	ClockLead time.Duration
	// CommitTime is the median of a few, unless there is a CommitError.
	CommitTime  time.Duration
	CommitError error
}

// rowReader runs a query that gives one row.
type rowReader func(query string, arguments args, targets ...any) error

// surveyedTables says which are there. Format 1 had no record of itself.
type surveyedTables struct{ some, format bool }

// Look surveys a database that is there. It neither migrates nor stores anything, so it may run beside any release.
func Look(ctx context.Context, options Options, org hook.OrgName) (*Survey, error) {
	if options.Path == "" {
		return lookAtPostgres(ctx, options, org)
	}
	db, err := openSQLiteFile(options.Path, "query_only(ON)")
	if err != nil {
		return nil, err
	}
	survey, has := new(Survey), surveyedTables{}
	read := func(query string, arguments args, targets ...any) error {
		return db.QueryRowContext(ctx, query, arguments...).Scan(targets...)
	}
	err = read(`SELECT (page_count - freelist_count) * page_size, freelist_count * page_size,
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'org_counters'), EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'arauto_format')
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`, nil, &survey.UsedBytes, &survey.SpareBytes, &has.some, &has.format)
	if err == nil && has.some {
		err = survey.readTables(read, has, options.MasterKey, org)
	}
	return survey, errors.Join(err, db.Close())
}

func lookAtPostgres(ctx context.Context, options Options, org hook.OrgName) (*Survey, error) {
	config, err := ParsePostgresURL(options.PostgresURL)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	server, has := new(PostgresSurvey), surveyedTables{}
	survey, began := &Survey{Postgres: server}, time.Now()
	var now time.Time
	read := func(query string, arguments args, targets ...any) error {
		return conn.QueryRow(ctx, query, arguments...).Scan(targets...)
	}
	// Of another user's backend only the user and the database can be seen. Workers have no database or no user.
	err = read(fmt.Sprintf(`
		WITH others AS (SELECT usename, datname FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL AND pid <> pg_backend_pid() AND application_name NOT LIKE 'arauto%%')
		SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'), current_setting('synchronous_commit'), current_setting('synchronous_standby_names'),
			current_setting('fsync')::bool, current_setting('full_page_writes')::bool, current_setting('autovacuum')::bool, current_setting('transaction_read_only')::bool,
			pg_backend_pid() <> %d, clock_timestamp(), to_regclass('org_counters') IS NOT NULL, to_regclass('arauto_format') IS NOT NULL,
			(SELECT COALESCE(SUM(pg_total_relation_size(to_regclass(name))), 0)::bigint FROM unnest(ARRAY['events', 'deliveries', 'attempts']) name),
			LEAST(current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - (SELECT COUNT(*) FROM others),
				(SELECT NULLIF(rolconnlimit, -1) - (SELECT COUNT(*) FROM others WHERE usename = rolname) FROM pg_roles WHERE rolname = current_user),
				(SELECT NULLIF(datconnlimit, -1) - (SELECT COUNT(*) FROM others WHERE datname = current_database()) FROM pg_database WHERE datname = current_database()))`, conn.PgConn().PID()), nil,
		&server.Version, &server.Encoding, &server.SynchronousCommit, &server.StandbyNames, &server.Fsync, &server.FullPageWrites, &server.Autovacuum, &server.IsReadOnly,
		&server.IsPooled, &now, &has.some, &has.format, &survey.UsedBytes, &server.Connections)
	server.ClockLead = max(0, time.Until(now)) + min(0, now.Sub(began))
	if err == nil && has.some {
		err = survey.readTables(read, has, options.MasterKey, org)
	}
	server.CommitTime, server.CommitError = timeCommits(ctx, conn)
	return survey, err
}

// timeCommits makes and drops a table, since a transaction that wrote nothing waits for neither the disk nor a standby.
func timeCommits(ctx context.Context, conn *pgx.Conn) (time.Duration, error) {
	times := make([]time.Duration, 9)
	for i := range times {
		if _, err := conn.Exec(ctx, "BEGIN; SET LOCAL synchronous_commit = on; CREATE TEMPORARY TABLE arauto_doctor (); DROP TABLE pg_temp.arauto_doctor"); err != nil {
			return 0, err
		}
		began := time.Now()
		if _, err := conn.Exec(ctx, "COMMIT"); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (s *Survey) readTables(read rowReader, has surveyedTables, key *seal.Key, org hook.OrgName) error {
	if stored := (format{}); has.format {
		err := read("SELECT oldest_step FROM arauto_format", nil, &stored.oldestStep)
		if err = cmp.Or(err, stored.check()); err != nil {
			return err
		}
	}
	var sealed []byte
	var profiles string
	id, _ := org.ID()
	externalID, _ := org.ExternalID()
	err := read(`SELECT (SELECT master_key_check FROM installation), (SELECT COALESCE(string_agg(profile, ' '), '') FROM (SELECT DISTINCT profile FROM webhooks) used),
		EXISTS (SELECT 1 FROM orgs WHERE id = $1 OR external_id = $2 AND external_id <> '')`, args{id, externalID}, &sealed, &profiles, &s.HasOrg)
	if s.Profiles = strings.Fields(profiles); err != nil {
		return err
	}
	if sealed != nil {
		if key == nil {
			return errors.New("the master key is missing, and the database was made with one")
		} else if err := checkFits(key, sealed); err != nil {
			return err
		}
	}
	return s.readEvents(read)
}

func (s *Survey) readEvents(read rowReader) error {
	var first, last int64
	err := read("SELECT COALESCE((SELECT MIN(ref) FROM events), 0), COALESCE((SELECT MAX(ref) FROM events), 0)", nil, &first, &last)
	if err != nil || last == 0 {
		return err
	}
	acceptedAt := func(ref int64) (at time.Time) {
		if err == nil {
			err = read("SELECT (SELECT accepted_at FROM events WHERE ref >= $1 ORDER BY ref LIMIT 1)", args{ref}, asTime(&at))
		}
		return at
	}
	// No index has all orgs' events by time, but refs rise with it, and with the traffic.
	span, yesterday := int(last-first+1), time.Now().Add(-24*time.Hour)
	older := sort.Search(span, func(offset int) bool { return acceptedAt(first + int64(offset)).After(yesterday) })
	s.Oldest, s.Newest, s.LastDayShare = acceptedAt(first), acceptedAt(last), float64(span-older)/float64(span)
	return err
}
