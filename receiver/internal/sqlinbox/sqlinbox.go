// Package sqlinbox contains the code that the SQLite and PostgreSQL inboxes share.
package sqlinbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/receiver"
)

// Schema returns the statements that create the tables. Its arguments are the database's column types for an
// auto-incrementing primary key and for bytes.
func Schema(autoKeyType, bytesType string) string {
	return `
		CREATE TABLE IF NOT EXISTS arauto_inbox (
			position      ` + autoKeyType + `,
			id            TEXT NOT NULL UNIQUE,
			feed_position BIGINT NOT NULL DEFAULT 0,
			state         TEXT NOT NULL DEFAULT 'pending',
			attempts      BIGINT NOT NULL DEFAULT 0,
			retry_at      BIGINT NOT NULL DEFAULT 0, -- milliseconds since 1970, like changed_at
			changed_at    BIGINT NOT NULL DEFAULT 0,
			error         TEXT NOT NULL DEFAULT '',
			newest_of     TEXT UNIQUE, -- the object whose state this event last set
			body          ` + bytesType + ` NOT NULL
		);
		CREATE INDEX IF NOT EXISTS arauto_inbox_by_state ON arauto_inbox (state, position);
		CREATE TABLE IF NOT EXISTS arauto_inbox_feed (
			one           INTEGER PRIMARY KEY,
			next_cursor   TEXT NOT NULL,
			last_position BIGINT NOT NULL
		);
		INSERT INTO arauto_inbox_feed VALUES (1, '', 0) ON CONFLICT DO NOTHING`
}

// Tables has every method of [receiver.Inbox] except Work.
type Tables struct{ DB *sql.DB }

const insertEntry = "INSERT INTO arauto_inbox (id, body) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING"

// Add implements [receiver.Inbox].
func (t Tables) Add(ctx context.Context, entry receiver.Entry) error {
	_, err := t.DB.ExecContext(ctx, insertEntry, entry.ID, entry.Body)
	return err
}

// AddAll adds the entries of a batch in one transaction.
func (t Tables) AddAll(ctx context.Context, entries []receiver.Entry) error {
	return t.inTx(ctx, func(tx *sql.Tx) error {
		for _, entry := range entries {
			if _, err := tx.ExecContext(ctx, insertEntry, entry.ID, entry.Body); err != nil {
				return fmt.Errorf("add event %s: %w", entry.ID, err)
			}
		}
		return nil
	})
}

// AddPage implements [receiver.Inbox].
func (t Tables) AddPage(ctx context.Context, entries []receiver.Entry, from, to string, restart bool) error {
	return t.inTx(ctx, func(tx *sql.Tx) error {
		var lastPosition int
		err := tx.QueryRowContext(ctx, `
			UPDATE arauto_inbox_feed SET next_cursor = $2, last_position = last_position + $3
			WHERE next_cursor = $1 RETURNING last_position`,
			from, to, len(entries)).Scan(&lastPosition)
		if errors.Is(err, sql.ErrNoRows) {
			return nil // Another process has stored this page.
		}
		if err != nil {
			return fmt.Errorf("move the cursor: %w", err)
		}

		if restart {
			_, err := tx.ExecContext(ctx, "UPDATE arauto_inbox SET feed_position = 0 WHERE feed_position <> 0")
			if err != nil {
				return fmt.Errorf("reset feed positions: %w", err)
			}
		}

		firstPosition := lastPosition - len(entries) + 1
		for i, entry := range entries {
			_, err := tx.ExecContext(ctx, `
				INSERT INTO arauto_inbox (id, body, feed_position) VALUES ($1, $2, $3)
				ON CONFLICT (id) DO UPDATE SET feed_position = $3`,
				entry.ID, entry.Body, firstPosition+i)
			if err != nil {
				return fmt.Errorf("add event %s: %w", entry.ID, err)
			}
		}
		return nil
	})
}

// Cursor implements [receiver.Inbox].
func (t Tables) Cursor(ctx context.Context) (string, error) {
	var cursor string
	if err := t.DB.QueryRowContext(ctx, "SELECT next_cursor FROM arauto_inbox_feed").Scan(&cursor); err != nil {
		return "", err
	}
	return cursor, nil
}

// Pending implements [receiver.Inbox].
func (t Tables) Pending(ctx context.Context) (int, error) {
	var count int
	err := t.DB.QueryRowContext(ctx, "SELECT COUNT(*) FROM arauto_inbox WHERE state = 'pending'").Scan(&count)
	if err != nil {
		return 0, err
	}
	return count, nil
}

// Next implements [receiver.Inbox].
func (t Tables) Next(ctx context.Context) (*receiver.Entry, error) {
	// 'pending' sorts after the other states, so >= selects the same rows as =. With =, the query planner may choose
	// to walk through all finished entries in order of position.
	entries, err := t.find(ctx, "WHERE state >= 'pending' ORDER BY state, position LIMIT 1")
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, nil
	}
	return entries[0], nil
}

// Latest implements [receiver.Inbox].
func (t Tables) Latest(ctx context.Context, id, object string) (*receiver.Entry, *receiver.Entry, error) {
	entries, err := t.find(ctx, "WHERE id = $1 OR newest_of = $2", id, object)
	if err != nil {
		return nil, nil, err
	}

	var entry, latest *receiver.Entry
	for _, found := range entries {
		if found.ID == id {
			entry = found
		} else {
			latest = found
		}
	}
	return entry, latest, nil
}

// Save implements [receiver.Inbox].
func (t Tables) Save(ctx context.Context, entry *receiver.Entry, object string) error {
	retryAt := max(0, entry.RetryAt.UnixMilli()) // The zero time is stored as 0.
	return t.inTx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE arauto_inbox SET newest_of = NULL WHERE newest_of = $1", object)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			UPDATE arauto_inbox
			SET state = $2, attempts = $3, retry_at = $4, error = $5, changed_at = $6, newest_of = NULLIF($7, '')
			WHERE id = $1`,
			entry.ID, string(entry.State), entry.Attempts, retryAt, entry.Error, time.Now().UnixMilli(), object)
		return err
	})
}

// Failed implements [receiver.Inbox].
func (t Tables) Failed(ctx context.Context) ([]*receiver.Entry, error) {
	return t.find(ctx, "WHERE state = 'failed' ORDER BY position")
}

// Retry implements [receiver.Inbox].
func (t Tables) Retry(ctx context.Context, id string) (bool, error) {
	changed, err := t.execAndCount(ctx,
		"UPDATE arauto_inbox SET state = 'pending', attempts = 0, retry_at = 0 WHERE id = $1 AND state = 'failed'", id)
	if err != nil {
		return false, err
	}
	return changed > 0, nil
}

// Forget implements [receiver.Inbox]. It deletes the oldest entries first, in small steps, so that deliveries can be
// stored in between. While any entry is set aside, it keeps each object's newest entry, which shows whether a retried
// event is stale.
func (t Tables) Forget(ctx context.Context, before time.Time) error {
	for {
		deleted, err := t.execAndCount(ctx, `
			DELETE FROM arauto_inbox WHERE position IN (
				SELECT position FROM arauto_inbox WHERE state = 'done' AND changed_at < $1
					AND (newest_of IS NULL OR NOT EXISTS (SELECT 1 FROM arauto_inbox WHERE state = 'failed'))
				ORDER BY position LIMIT 1000)`, before.UnixMilli())
		if err != nil {
			return err
		}
		if deleted == 0 {
			return nil
		}
	}
}

// Close implements [receiver.Inbox].
func (t Tables) Close() error { return t.DB.Close() }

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

// find returns the entries that the clauses select.
func (t Tables) find(ctx context.Context, clauses string, args ...any) ([]*receiver.Entry, error) {
	const selectEntries = "SELECT id, body, feed_position, state, attempts, retry_at, error FROM arauto_inbox "
	rows, err := t.DB.QueryContext(ctx, selectEntries+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var entries []*receiver.Entry
	for rows.Next() {
		var retryAt int64
		entry := new(receiver.Entry)
		err := rows.Scan(&entry.ID, &entry.Body, &entry.FeedPosition, &entry.State, &entry.Attempts, &retryAt, &entry.Error)
		if err != nil {
			return nil, err
		}
		if retryAt > 0 {
			entry.RetryAt = time.UnixMilli(retryAt)
		}
		entries = append(entries, entry)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return entries, nil
}

// execAndCount runs a statement and returns how many rows it changed.
func (t Tables) execAndCount(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := t.DB.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
