package ingest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// ErrStillFiltering says that nothing was stored, because an event's filters are slow and [Request.NoWait] is set.
// The filters go on in the background. The same request, made again later, finds their matches.
var ErrStillFiltering error = &hook.Error{
	Code: hook.CodeUnavailable, Message: "the event's filters are still running; try again", RetryAfter: time.Second,
}

const (
	// maxBackgroundRuns bounds the number of events that background runs keep in memory. Each org has at most one
	// run.
	maxBackgroundRuns = 64
	// abandonAfter stops a run whose event nobody asks about any more.
	abandonAfter = 5 * time.Minute
)

// background runs slow filters for callers that publish for many orgs in one loop: the outbox, queues and broadcasts.
// If such a loop waited for one org's filters, it would delay every other org.
type background struct {
	mu      sync.Mutex
	running map[int64]*backgroundRun // by org
	// finished caches the results of completed runs. Results are stored separately from the runs, because another
	// source may start the org's next run before the first caller retries.
	finished *lru.Cache[fingerprint, commit.Matches]
}

type backgroundRun struct {
	done    chan struct{}
	abandon *time.Timer
}

// fingerprint is a hash of all the inputs that determine an event's matches.
type fingerprint [sha256.Size]byte

func fingerprintOf(event *hook.Event, revision int64) fingerprint {
	hash := sha256.New()
	hash.Write(fmt.Appendf(nil, "%d %d %q %q %q\n", event.OrgID, revision, event.Type, event.Object, event.ContentType))
	hash.Write(event.Data)
	hash.Write(event.Variants)
	return fingerprint(hash.Sum(nil))
}

func newBackground() *background {
	const maxFinished = 1024
	finished, _ := lru.New[fingerprint, commit.Matches](maxFinished) // This fails only for a size below 1.
	return &background{running: map[int64]*backgroundRun{}, finished: finished}
}

func (b *background) isBusyWith(orgID int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running[orgID] != nil
}

// runOrLeave is like [filters.runToEnd], but does not wait for slow filters. It leaves them running in the background
// and returns [ErrStillFiltering].
func (f *filters) runOrLeave(ctx context.Context, work *filterRun) error {
	id := fingerprintOf(work.event, work.org.subscriptions.Revision)
	if matches, isFinished := f.background.finished.Get(id); isFinished {
		work.matches = matches
		return nil
	}
	if !f.background.isBusyWith(work.event.OrgID) {
		err := f.runOneTurn(ctx, work)
		if !errors.Is(err, errTurnOver) {
			return err
		}
	}

	// This short wait also keeps a caller that has nothing else to do from spinning.
	select {
	case <-f.startInBackground(ctx, work, id):
	case <-time.After(turn):
	}
	matches, isFinished := f.background.finished.Get(id)
	if !isFinished {
		return ErrStillFiltering
	}
	work.matches = matches
	return nil
}

// startInBackground returns a channel that is closed when the org's run ends. That may be a run
// for an earlier event, in which case none is started. It returns nil if there is no room for a run.
func (f *filters) startInBackground(ctx context.Context, work *filterRun, id fingerprint) <-chan struct{} {
	b := f.background
	orgID := work.event.OrgID
	b.mu.Lock()
	defer b.mu.Unlock()
	if earlier := b.running[orgID]; earlier != nil {
		earlier.abandon.Reset(abandonAfter)
		return earlier.done
	}
	if len(b.running) >= maxBackgroundRuns {
		return nil
	}

	// The run outlives the caller's request, so it has its own account and its own copy of the event.
	ctx, cancel := context.WithCancel(limit.With(context.WithoutCancel(ctx), &limit.Account{OrgID: orgID}))
	event := *work.event
	event.Data = bytes.Clone(event.Data)
	event.Variants = bytes.Clone(event.Variants)
	own := &filterRun{event: &event, org: work.org, pending: work.pending, matches: work.matches}
	run := &backgroundRun{done: make(chan struct{}), abandon: time.AfterFunc(abandonAfter, cancel)}
	b.running[orgID] = run
	go func() {
		defer cancel()
		err := f.runInTurns(ctx, own)

		b.mu.Lock()
		defer b.mu.Unlock()
		if err == nil { // Otherwise the caller's next try starts afresh.
			b.finished.Add(id, own.matches)
		}
		run.abandon.Stop()
		delete(b.running, orgID)
		close(run.done)
	}()
	return run.done
}
