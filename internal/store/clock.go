package store

import "time"

// ClockRecord is what the janitors of all nodes remember of the clock, across restarts.
type ClockRecord struct {
	// SeenAt is zero in a new database.
	SeenAt time.Time
	// ExpiryResumesAt is the time until which nothing may be deleted for its age.
	ExpiryResumesAt time.Time
}

// ClockRecord reads the record.
func (tx *Tx) ClockRecord() (ClockRecord, error) {
	var record ClockRecord
	err := tx.query("SELECT clock_seen_at, expiry_resumes_at FROM installation", nil,
		into(asTime(&record.SeenAt), asTime(&record.ExpiryResumesAt)))
	return record, err
}

// SaveClockRecord stores the record. It needs the lock of [NoOrg].
func (tx *Tx) SaveClockRecord(record ClockRecord) error {
	return tx.exec("UPDATE installation SET clock_seen_at = $1, expiry_resumes_at = $2",
		micros(record.SeenAt), micros(record.ExpiryResumesAt))
}
