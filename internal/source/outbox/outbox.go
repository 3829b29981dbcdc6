// Package outbox turns the rows that an application commits to a table of its own
// into events, one for each row.
//
// It keeps no cursor, which a transaction that commits late would slip behind: it
// reads whatever rows are there, publishes them, and deletes them. A crash between
// the last two steps repeats the publish, which the row's event id makes a no-op.
package outbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

const (
	// pageRows cannot make more deliveries than a batch may.
	pageRows               = hook.MaxBatchDeliveries / hook.MaxWebhooksPerOrg
	pageBytes, maxRowBytes = 8 << 20, 2 << 20

	idlePause, errorPause = 100 * time.Millisecond, time.Second
	pageTimeout           = 20 * time.Second
)

// Drainer empties one outbox. Every node may run one; a lock lets one work at a time, which keeps the order.
type Drainer struct {
	Config  *pgx.ConnConfig
	Table   Table
	Events  *service.Events
	Metrics *telemetry.Metrics
	Log     *slog.Logger

	conn *pgx.Conn
	// evictAt is when next to look for a node that has frozen while holding the lock.
	evictAt time.Time
}

// Run drains until ctx ends. The application's database may come and go.
func (d *Drainer) Run(ctx context.Context) {
	defer d.disconnect()
	for failing := false; ctx.Err() == nil; {
		taken, err := d.drain(ctx)
		pause := idlePause
		switch {
		case err != nil:
			if !failing && ctx.Err() == nil {
				d.Log.Error("cannot drain the outbox; will keep trying (arauto outbox schema prints its table)", "error", err)
			}
			d.disconnect()
			pause = errorPause
		case failing:
			d.Log.Info("the outbox is being drained again")
		case taken > 0:
			pause = 0
		}
		failing = err != nil
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (d *Drainer) disconnect() {
	if d.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = d.conn.Close(ctx)
		d.conn = nil
	}
}

type row struct {
	Position                         int64
	Org, Type, ID                    string
	Data                             []byte // nil if it is too large to read
	ObjectType, ObjectID, APIVersion *string
	CreatedAt                        pgtype.Timestamptz

	refusal error
}

// drain takes one page, and returns how many rows that was.
func (d *Drainer) drain(ctx context.Context) (_ int, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if d.conn == nil {
		if err := d.connect(ctx); err != nil {
			return 0, err
		}
	}
	var rows []*row
	var ours bool
	// The timeout takes the lock from a node that has frozen.
	begin := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s'"}
	err = pgx.BeginTxFunc(ctx, d.conn, begin, func(tx pgx.Tx) (err error) {
		if ours, err = d.lock(ctx, tx); !ours {
			return err
		}
		if rows, err = d.read(ctx, tx); err != nil || len(rows) == 0 {
			return err
		}
		if err := d.publish(ctx, slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.refusal != nil })); err != nil {
			return err
		}
		return d.settle(ctx, tx, rows)
	})
	if !ours || err != nil {
		return 0, err
	}
	setAside := 0
	for _, r := range rows {
		if r.refusal != nil {
			setAside++
			d.Log.Warn("set an outbox row aside", "position", r.Position, "reason", r.refusal)
		}
	}
	d.Metrics.OutboxDrained(len(rows)-setAside, setAside)
	return len(rows), nil
}

func (d *Drainer) connect(ctx context.Context) (err error) {
	if d.conn, err = pgx.ConnectConfig(ctx, d.Config); err == nil && d.conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII" {
		// Such a database stores any bytes. Asked for UTF-8, it would fail a whole page over one bad row.
		_, err = d.conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'")
	}
	return err
}

func (d *Drainer) lock(ctx context.Context, tx pgx.Tx) (ours bool, err error) {
	const lockClass = 0x61726175 // "arau"
	err = tx.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock($1, $2::text::regclass::oid::int)", lockClass, d.Table.quoted()).Scan(&ours)
	if ours || err != nil || time.Now().Before(d.evictAt) {
		return ours, err
	}
	// A node that froze while a page was being sent to it is not idle, so no timeout ends its session.
	d.evictAt = time.Now().Add(5 * time.Second)
	_, err = tx.Exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted AND classid = $1::int::oid AND objid = $2::text::regclass::oid AND objsubid = 2
			AND datname = current_database() AND usename = current_user AND xact_start < now() - $3::interval`, lockClass, d.Table.quoted(), pageTimeout)
	return false, err
}

func (d *Drainer) read(ctx context.Context, tx pgx.Tx) ([]*row, error) {
	found, _ := tx.Query(ctx, `
		SELECT position, org, type, id, CASE WHEN size <= $2 THEN data::text END, object_type, object_id, api_version, created_at FROM (
			SELECT *, sum(size) OVER (ORDER BY position) - size AS before FROM (
				SELECT *, octet_length(data::text) AS size FROM `+d.Table.quoted()+` WHERE error IS NULL ORDER BY position LIMIT $1) page) sized
		WHERE before < $3 ORDER BY position`, pageRows, maxRowBytes, pageBytes)
	rows, err := pgx.CollectRows(found, pgx.RowToAddrOfStructByPos[row])
	for _, r := range rows {
		switch {
		case r.Data == nil:
			r.refusal = hook.Invalid("data", "is larger than the limit of 1 MiB")
		case !utf8.Valid(r.Data):
			r.refusal = hook.Invalid("data", "is not valid UTF-8")
		case !jsontext.Value(r.Data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
			r.refusal = hook.Invalid("data", "is not valid JSON, or is nested deeper than the limit of %d", hook.MaxDataDepth)
		case r.CreatedAt.InfinityModifier != pgtype.Finite:
			r.refusal = hook.Invalid("created_at", "is infinite")
		}
	}
	return rows, err
}

var publisher = &service.Caller{Key: &hook.Key{Role: hook.Publisher}}

// publish sends rows as one batch. If that is refused it halves them, in order, until each bad row stands alone.
func (d *Drainer) publish(ctx context.Context, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	events := make([]service.NewEvent, len(rows))
	for i, r := range rows {
		events[i] = service.NewEvent{Org: new(hook.OrgName(r.Org)), ID: &r.ID, Type: r.Type, APIVersion: r.APIVersion, CreatedAt: &r.CreatedAt.Time, Data: bytes.Clone(r.Data)}
		if r.ObjectType != nil || r.ObjectID != nil {
			events[i].Object = &hook.Object{Type: *cmp.Or(r.ObjectType, new("")), ID: *cmp.Or(r.ObjectID, new(""))}
		}
	}
	_, err := d.Events.PublishBatch(ctx, publisher, events)
	switch {
	case err == nil, hook.IsTransient(err):
		return err
	case len(rows) == 1:
		rows[0].refusal = errors.New(strings.TrimPrefix(err.Error(), "events[0]."))
		return nil
	}
	if err := d.publish(ctx, rows[:len(rows)/2]); err != nil {
		return err
	}
	return d.publish(ctx, rows[len(rows)/2:])
}

func (d *Drainer) settle(ctx context.Context, tx pgx.Tx, rows []*row) error {
	var published []int64
	for _, r := range rows {
		if r.refusal == nil {
			published = append(published, r.Position)
		} else if _, err := tx.Exec(ctx, "UPDATE "+d.Table.quoted()+" SET error = $2 WHERE position = $1", r.Position, r.refusal.Error()); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, "DELETE FROM "+d.Table.quoted()+" WHERE position = ANY($1)", published)
	return err
}
