package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// Installation has the one row that describes the whole installation.
type Installation control

// AccessRevision rises whenever an org, a key or an enforced schema is changed or removed.
// A cached copy of those is good for as long as the revision stays the same.
func (i Installation) AccessRevision() (int64, error) {
	return db.QueryValue[int64](i.sql, "SELECT directory_revision FROM installation")
}

// RaiseAccessRevision makes every node forget its cached orgs, keys and schemas.
func (i Installation) RaiseAccessRevision() error {
	return i.sql.Exec("UPDATE installation SET directory_revision = directory_revision + 1")
}

// ClockRecord is the stored state with which the janitors of all nodes detect clock jumps, across restarts.
type ClockRecord struct {
	// SeenAt is zero in a new database.
	SeenAt time.Time
	// ExpiryResumesAt is the time until which nothing may be deleted for its age.
	ExpiryResumesAt time.Time
}

// Clock reads the record of the clock.
func (i Installation) Clock() (ClockRecord, error) {
	var record ClockRecord
	err := i.sql.Query("SELECT clock_seen_at, expiry_resumes_at FROM installation", nil,
		db.Into(db.Time(&record.SeenAt), db.Time(&record.ExpiryResumesAt)))
	return record, err
}

// SaveClock stores the record of the clock.
func (i Installation) SaveClock(record ClockRecord) error {
	return i.sql.Exec("UPDATE installation SET clock_seen_at = $1, expiry_resumes_at = $2",
		db.Micros(record.SeenAt), db.Micros(record.ExpiryResumesAt))
}
