// Package sqlinbox is the part of an inbox that SQLite and PostgreSQL share.
package sqlinbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/arauto-webhooks/arauto/receiver"
)

// Schema returns the statements that make the tables, given a dialect's words for
// a key that rises by itself and for bytes.
func Schema(risingKey, bytes string) string {
	return `
		CREATE TABLE IF NOT EXISTS arauto_inbox (
			position      ` + risingKey + `,
			id            TEXT NOT NULL UNIQUE,
			feed_position BIGINT NOT NULL DEFAULT 0,
			state         TEXT NOT NULL DEFAULT 'pending',
			attempts      BIGINT NOT NULL DEFAULT 0,
			retry_at      BIGINT NOT NULL DEFAULT 0, -- milliseconds since 1970, like changed_at
			changed_at    BIGINT NOT NULL DEFAULT 0,
			error         TEXT NOT NULL DEFAULT '',
			newest_of     TEXT UNIQUE, -- the object whose state this event last set
			body          ` + bytes + ` NOT NULL
		);
		CREATE INDEX IF NOT EXISTS arauto_inbox_by_state ON arauto_inbox (state, position);
		CREATE TABLE IF NOT EXISTS arauto_inbox_feed (one INTEGER PRIMARY KEY, next_cursor TEXT NOT NULL, last_position BIGINT NOT NULL);
		INSERT INTO arauto_inbox_feed VALUES (1, '', 0) ON CONFLICT DO NOTHING`
}

// Tables has every method of [receiver.Inbox] but Work.
type Tables struct{ DB *sql.DB }

func (t Tables) inTx(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := t.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Add implements [receiver.Inbox].
func (t Tables) Add(ctx context.Context, entry receiver.Entry) error {
	_, err := t.DB.ExecContext(ctx, addEntry, entry.ID, entry.Body)
	return err
}

const addEntry = "INSERT INTO arauto_inbox (id, body) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING"

// AddAll is Add for a batch, in one transaction.
func (t Tables) AddAll(ctx context.Context, entries []receiver.Entry) error {
	return t.inTx(ctx, func(tx *sql.Tx) (err error) {
		for i := 0; err == nil && i < len(entries); i++ {
			_, err = tx.ExecContext(ctx, addEntry, entries[i].ID, entries[i].Body)
		}
		return err
	})
}

// AddPage implements [receiver.Inbox].
func (t Tables) AddPage(ctx context.Context, entries []receiver.Entry, from, to string, restart bool) error {
	return t.inTx(ctx, func(tx *sql.Tx) error {
		var last int
		err := tx.QueryRowContext(ctx, "UPDATE arauto_inbox_feed SET next_cursor = $2, last_position = last_position + $3 WHERE next_cursor = $1 RETURNING last_position",
			from, to, len(entries)).Scan(&last)
		if errors.Is(err, sql.ErrNoRows) {
			return nil // another process has read this page
		}
		if err == nil && restart {
			_, err = tx.ExecContext(ctx, "UPDATE arauto_inbox SET feed_position = 0 WHERE feed_position <> 0")
		}
		for i := 0; err == nil && i < len(entries); i++ {
			_, err = tx.ExecContext(ctx, "INSERT INTO arauto_inbox (id, body, feed_position) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET feed_position = $3",
				entries[i].ID, entries[i].Body, last-len(entries)+i+1)
		}
		return err
	})
}

// Cursor implements [receiver.Inbox].
func (t Tables) Cursor(ctx context.Context) (cursor string, err error) {
	err = t.DB.QueryRowContext(ctx, "SELECT next_cursor FROM arauto_inbox_feed").Scan(&cursor)
	return cursor, err
}

// Pending implements [receiver.Inbox].
func (t Tables) Pending(ctx context.Context) (count int, err error) {
	err = t.DB.QueryRowContext(ctx, "SELECT COUNT(*) FROM arauto_inbox WHERE state = 'pending'").Scan(&count)
	return count, err
}

func (t Tables) find(ctx context.Context, clauses string, args ...any) (entries []*receiver.Entry, _ error) {
	rows, err := t.DB.QueryContext(ctx, "SELECT id, body, feed_position, state, attempts, retry_at, error FROM arauto_inbox "+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var retryAt int64
		entry := new(receiver.Entry)
		if err := rows.Scan(&entry.ID, &entry.Body, &entry.FeedPosition, &entry.State, &entry.Attempts, &retryAt, &entry.Error); err != nil {
			return nil, err
		}
		if retryAt > 0 {
			entry.RetryAt = time.UnixMilli(retryAt)
		}
		entries = append(entries, entry)
	}
	return entries, rows.Err()
}

// Next implements [receiver.Inbox].
func (t Tables) Next(ctx context.Context) (*receiver.Entry, error) {
	// A range, because given = a planner may walk the finished entries in order of position.
	entries, err := t.find(ctx, "WHERE state >= 'pending' ORDER BY state, position LIMIT 1")
	return cmp.Or(entries...), err
}

// Latest implements [receiver.Inbox].
func (t Tables) Latest(ctx context.Context, id, object string) (entry, latest *receiver.Entry, _ error) {
	entries, err := t.find(ctx, "WHERE id = $1 OR newest_of = $2", id, object)
	for _, found := range entries {
		if found.ID == id {
			entry = found
		} else {
			latest = found
		}
	}
	return entry, latest, err
}

// Save implements [receiver.Inbox].
func (t Tables) Save(ctx context.Context, entry *receiver.Entry, object string) error {
	return t.inTx(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE arauto_inbox SET newest_of = NULL WHERE newest_of = $1", object); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE arauto_inbox SET state = $2, attempts = $3, retry_at = $4, error = $5, changed_at = $6, newest_of = NULLIF($7, '') WHERE id = $1",
			entry.ID, string(entry.State), entry.Attempts, max(0, entry.RetryAt.UnixMilli()), entry.Error, time.Now().UnixMilli(), object)
		return err
	})
}

// Failed implements [receiver.Inbox].
func (t Tables) Failed(ctx context.Context) ([]*receiver.Entry, error) {
	return t.find(ctx, "WHERE state = 'failed' ORDER BY position")
}

// Retry implements [receiver.Inbox].
func (t Tables) Retry(ctx context.Context, id string) (bool, error) {
	changed, err := t.change(ctx, "UPDATE arauto_inbox SET state = 'pending', attempts = 0, retry_at = 0 WHERE id = $1 AND state = 'failed'", id)
	return changed > 0, err
}

// Forget implements [receiver.Inbox]. It works from the oldest in small steps, so that
// deliveries get their turn. An entry that is still an object's newest is kept while any is set aside.
func (t Tables) Forget(ctx context.Context, before time.Time) error {
	for {
		deleted, err := t.change(ctx, `
			DELETE FROM arauto_inbox WHERE position IN (
				SELECT position FROM arauto_inbox WHERE state = 'done' AND changed_at < $1
					AND (newest_of IS NULL OR NOT EXISTS (SELECT 1 FROM arauto_inbox WHERE state = 'failed'))
				ORDER BY position LIMIT 1000)`, before.UnixMilli())
		if deleted == 0 || err != nil {
			return err
		}
	}
}

func (t Tables) change(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := t.DB.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Close implements [receiver.Inbox].
func (t Tables) Close() error { return t.DB.Close() }
