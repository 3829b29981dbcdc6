package service

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// watch is shared by the open long polls of one org. [Feed.mu] guards it.
type watch struct {
	polls int
	// grown is closed, and replaced, whenever the org's feed grows.
	grown chan struct{}
	// end is the feed's last position when [Feed.Follow] last checked it.
	end time.Time
}

func (w *watch) wake() {
	close(w.grown)
	w.grown = make(chan struct{})
}

// startWatching adds a long poll to an org's watch. The caller must call [Feed.stopWatching] afterwards.
func (s *Feed) startWatching(orgID int64) (*watch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	w := s.watches[orgID]
	if w == nil {
		w = &watch{grown: make(chan struct{})}
		s.watches[orgID] = w
	}
	if w.polls >= hook.MaxLongPollsPerOrg {
		err := hook.Errorf(hook.CodeRateLimited, "the org has %d long polls open, which is the limit", w.polls)
		return nil, err.WithField("wait").WithRetryAfter(time.Second)
	}
	w.polls++
	return w, nil
}

func (s *Feed) stopWatching(orgID int64, w *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()

	w.polls--
	if w.polls == 0 {
		delete(s.watches, orgID)
	}
}

// nextGrowth returns a channel that is closed when the watched feed next grows.
func (s *Feed) nextGrowth(w *watch) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return w.grown
}

// onCommit wakes the long polls of the orgs that a commit published to.
// For another node's commit, those orgs are not known, so it asks [Feed.Follow] to find them.
func (s *Feed) onCommit(committed *store.Commit) {
	if committed.Elsewhere {
		select {
		case s.remoteCommits <- struct{}{}:
		default:
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, orgID := range committed.PublishedIn {
		if w, isWatched := s.watches[orgID]; isWatched {
			w.wake()
		}
	}
}

// Follow wakes long polls for the events that other nodes publish, until ctx ends. One query serves all the polls.
func (s *Feed) Follow(ctx context.Context, interval time.Duration) {
	ticks := time.Tick(interval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-s.remoteCommits:
		}
		s.wakeGrownFeeds(ctx)
	}
}

func (s *Feed) wakeGrownFeeds(ctx context.Context) {
	s.mu.Lock()
	orgIDs := slices.Collect(maps.Keys(s.watches))
	s.mu.Unlock()
	if len(orgIDs) == 0 {
		return
	}

	ends, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (map[int64]time.Time, error) {
		return tx.All().Events().FeedEnds(orgIDs)
	})
	if err != nil {
		// The polls keep waiting. If the failure lasts, their clients' next requests report it.
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for orgID, end := range ends {
		w, isWatched := s.watches[orgID]
		if isWatched && end.After(w.end) {
			w.end = end
			w.wake()
		}
	}
}
