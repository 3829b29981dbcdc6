package janitor

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// jumpGrace is how long nothing expires after the clock has jumped, so that someone has time to correct it.
	jumpGrace = 24 * time.Hour
	// recordEvery is how often the time is stored.
	recordEvery = 15 * time.Minute
)

// trustsClock reports whether things may expire by the time now. It compares that with the time that was last stored.
// A long stop of the server looks like a jump, and is treated as one, since the clock may have been set meanwhile.
func (j *Janitor) trustsClock(ctx context.Context, now time.Time) (bool, error) {
	record, err := store.Read(ctx, j.Store, (*store.Tx).ClockRecord)
	if err == nil && now.Sub(record.SeenAt).Abs() > recordEvery {
		record, err = j.recordTime(ctx, now)
	}
	if err != nil {
		return false, fmt.Errorf("check the clock: %w", err)
	}

	isTrusted := !now.Before(record.ExpiryResumesAt)
	if !isTrusted && now.Sub(j.warnedAt).Abs() >= time.Hour {
		j.warnedAt = now
		j.Log.Warn("nothing is deleted or abandoned for its age for now, because the clock has jumped or the server was stopped for long; "+
			"check that the clock is right", "until", record.ExpiryResumesAt)
	}
	return isTrusted, nil
}

func (j *Janitor) recordTime(ctx context.Context, now time.Time) (record store.ClockRecord, _ error) {
	err := j.Store.Update(ctx, store.NoOrg, func(tx *store.Tx) (err error) {
		record, err = tx.ClockRecord()
		if err != nil {
			return err
		}
		if !record.SeenAt.IsZero() && now.Sub(record.SeenAt).Abs() > j.largestHarmlessJump() {
			record.ExpiryResumesAt = now.Add(jumpGrace)
		}
		record.SeenAt = now
		return tx.SaveClockRecord(record)
	})
	return record, err
}

// largestHarmlessJump is a day, or less where things are kept only briefly.
func (j *Janitor) largestHarmlessJump() time.Duration {
	shortestLife := min(j.Retention, j.AbandonAfter, j.AuditRetention)
	return min(max(shortestLife/2, time.Hour), 24*time.Hour)
}
