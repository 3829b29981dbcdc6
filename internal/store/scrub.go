package store

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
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

// ClearStrayCopies runs until ctx ends. After an erasure it makes one slow pass over SQLite's file, which
// overwrites the copies of rows that SQLite left behind when it moved them between pages.
func (s *Store) ClearStrayCopies(ctx context.Context) {
	for !s.IsShared() && ctx.Err() == nil {
		db.Sleep(ctx, time.Second)
		if !s.mayHaveStrayCopies.Swap(false) {
			continue
		}
		if err := s.clearPages(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot clear the unused space in the database file; will try again", "error", err)
			s.mayHaveStrayCopies.Store(true)
			db.Sleep(ctx, time.Minute)
		}
	}
}

// clearPages goes through the file at 1 MiB a second, in steps so small that publishing hardly waits.
func (s *Store) clearPages(ctx context.Context) error {
	const (
		pagesInStep = 64
		stepEvery   = 250 * time.Millisecond
	)
	// Pages that are added later cannot hold a row that was erased before.
	var pageCount int64
	err := s.Read(ctx, func(tx *Tx) error {
		var err error
		pageCount, err = sqlite.PageCount(tx.sql)
		return err
	})
	if err != nil {
		return err
	}

	for first := int64(1); first <= pageCount; first += pagesInStep {
		err := s.Write(ctx, func(tx *Tx) error { return sqlite.ClearUnusedSpace(tx.sql, first, first+pagesInStep-1) })
		if err != nil {
			return err
		}
		db.Sleep(ctx, stepEvery)
	}
	s.scrub.within(0)
	return nil
}
