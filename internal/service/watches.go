package service

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// watch is an org's open long polls.
type watch struct {
	polls int
	grown chan struct{} // closed and replaced when the feed grows
	// end is where Follow last saw the feed end.
	end time.Time
}

func (w *watch) wake() {
	close(w.grown)
	w.grown = make(chan struct{})
}

func (s *Feed) open(orgID int64) (*watch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := s.watches[orgID]
	if opened == nil {
		opened = &watch{grown: make(chan struct{})}
		s.watches[orgID] = opened
	}
	if opened.polls >= hook.MaxLongPollsPerOrg {
		return nil, hook.Errorf(hook.CodeRateLimited, "the org has %d long polls open, which is the limit", opened.polls).WithField("wait").WithRetryAfter(time.Second)
	}
	opened.polls++
	return opened, nil
}

func (s *Feed) close(orgID int64, opened *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened.polls--; opened.polls == 0 {
		delete(s.watches, orgID)
	}
}

func (s *Feed) wake(commit *store.Commit) {
	if commit.Elsewhere {
		select {
		case s.hints <- struct{}{}:
		default:
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, orgID := range commit.PublishedIn {
		if watched := s.watches[orgID]; watched != nil {
			watched.wake()
		}
	}
}

// Follow wakes long polls for what other nodes publish, with one query for all of them, until ctx ends.
func (s *Feed) Follow(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-s.hints:
		}
		s.mu.Lock()
		orgIDs := slices.Collect(maps.Keys(s.watches))
		s.mu.Unlock()
		if len(orgIDs) == 0 {
			continue
		}
		// After a failure the polls wait on, and their next request reports it.
		ends, _ := store.Read(ctx, s.options.Store, func(tx *store.Tx) (map[int64]time.Time, error) { return tx.FeedEnds(orgIDs) })
		s.mu.Lock()
		for orgID, end := range ends {
			if watched := s.watches[orgID]; watched != nil && end.After(watched.end) {
				watched.end = end
				watched.wake()
			}
		}
		s.mu.Unlock()
	}
}
