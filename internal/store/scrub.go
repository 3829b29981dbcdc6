package store

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// scrubbing says when SQLite's WAL must next be emptied. The WAL holds the old bytes of
// whatever was deleted or overwritten, and an idle database would keep them for ever.
type scrubbing struct {
	mu    sync.Mutex
	dueAt time.Time // zero while it holds none
}

func (s *scrubbing) within(span time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dueAt = hook.Earliest(s.dueAt, time.Now().Add(span))
}

func (s *scrubbing) takeIfDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dueAt.IsZero() || time.Now().Before(s.dueAt) {
		return false
	}
	s.dueAt = time.Time{}
	return true
}

// Scrub empties SQLite's WAL if that may hold erased data. While a reader is in the way, it leaves that to the next call.
func (s *Store) Scrub(ctx context.Context) error {
	database, isSQLite := s.database.(*sqliteDatabase)
	if !isSQLite || !s.scrubbing.takeIfDue() {
		return nil
	}
	emptied, err := database.emptyWAL(ctx)
	if !emptied {
		s.scrubbing.within(0)
	}
	return err
}
