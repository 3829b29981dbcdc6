package store

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// scrubSchedule says when SQLite's WAL must next be emptied. The WAL holds the old bytes of
// whatever was deleted or overwritten, and an idle database would keep them for ever.
type scrubSchedule struct {
	mu sync.Mutex
	// dueAt is zero while the WAL holds no such bytes.
	dueAt time.Time
}

func (s *scrubSchedule) within(span time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dueAt = hook.Earliest(s.dueAt, time.Now().Add(span))
}

func (s *scrubSchedule) takeIfDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dueAt.IsZero() || time.Now().Before(s.dueAt) {
		return false
	}
	s.dueAt = time.Time{}
	return true
}

// ScrubWithin schedules a scrub for no later than the given duration from now. An erasure needs no call, because it
// schedules an immediate scrub.
func (s *Store) ScrubWithin(span time.Duration) { s.scrub.within(span) }

// Scrub empties SQLite's WAL if that is due. If a reader is in the way, it leaves the work to the next call.
func (s *Store) Scrub(ctx context.Context) error {
	database, isSQLite := s.driver.(*sqlite.Database)
	if !isSQLite || !s.scrub.takeIfDue() {
		return nil
	}
	emptied, err := database.EmptyWAL(ctx)
	if !emptied {
		s.scrub.within(0)
	}
	return err
}
