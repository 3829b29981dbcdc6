package commit

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// writer is a goroutine that commits one group after another.
type writer struct {
	committer *Committer
	// isForIsolated marks a writer that is kept for isolated orgs.
	isForIsolated bool
	cache         *cache
	wake          chan struct{}
	stopped       chan struct{}

	mu        sync.Mutex
	next      members
	isStopped bool
}

// members are the outcomes and the publishes of one group.
type members struct {
	outcomes  []*outcome
	publishes []*publish
}

// waiter is a caller whose write is a member of a group.
type waiter struct {
	done chan struct{}
	err  error
	// mayBeStored is set after a commit has returned an error, because the database may have committed it anyway.
	mayBeStored bool
}

func (m members) waiters() []*waiter {
	waiters := make([]*waiter, 0, len(m.outcomes)+len(m.publishes))
	for _, outcome := range m.outcomes {
		waiters = append(waiters, &outcome.waiter)
	}
	for _, publish := range m.publishes {
		waiters = append(waiters, &publish.waiter)
	}
	return waiters
}

// halves splits two or more members so that neither half is empty.
func (m members) halves() (members, members) {
	outcomes := (len(m.outcomes) + 1) / 2
	publishes := len(m.publishes) / 2
	return members{m.outcomes[:outcomes], m.publishes[:publishes]}, members{m.outcomes[outcomes:], m.publishes[publishes:]}
}

func startWriter(committer *Committer, isForIsolated bool) *writer {
	w := &writer{
		committer:     committer,
		isForIsolated: isForIsolated,
		cache:         newCache(),
		wake:          make(chan struct{}, 1),
		stopped:       make(chan struct{}),
	}
	go w.run()
	return w
}

// join adds an outcome or a publish to the next group, and waits until that group has committed.
func (w *writer) join(ctx context.Context, caller *waiter, member members) error {
	caller.done = make(chan struct{})
	if err := w.add(member); err != nil {
		return err
	}
	select {
	case <-caller.done:
		return caller.err
	case <-ctx.Done():
		w.removePublish(caller)
		return db.Classify(ctx.Err())
	}
}

func (w *writer) add(member members) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isStopped {
		return hook.Errorf(hook.CodeUnavailable, "the server is stopping; try again").WithRetryAfter(time.Second)
	}
	w.next.outcomes = append(w.next.outcomes, member.outcomes...)
	w.next.publishes = append(w.next.publishes, member.publishes...)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return nil
}

// removePublish removes a cancelled publish from the next group, so that cancelled publishes do not accumulate while
// the database hangs.
func (w *writer) removePublish(caller *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.publishes = slices.DeleteFunc(w.next.publishes, func(p *publish) bool { return &p.waiter == caller })
}

func (w *writer) takeNext() members {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.next
	w.next = members{}
	return next
}

func (w *writer) run() {
	defer close(w.stopped)
	isolation := w.committer.db.Limits.Isolation
	for range w.wake {
		next := w.takeNext()
		if len(next.outcomes) == 0 && len(next.publishes) == 0 {
			continue
		}
		began := time.Now()
		w.commit(next)
		took := time.Since(began)

		usual := w.committer.CommitTime()
		w.committer.noteCommitTime(took)
		if w.isForIsolated {
			isolation.RestAfter(took)
		} else {
			isolation.NoteCommit(took, usual)
		}
		// Yield so that the callers that were just woken can add their next writes first. This makes groups about 50%
		// larger.
		runtime.Gosched()
	}
}

// commit writes a group and wakes its callers. If the write fails, commit splits the group in half and retries each
// half, until it has isolated the member that causes the failure.
func (w *writer) commit(m members) {
	g := &group{members: m, cache: w.cache, isolation: w.committer.db.Limits.Isolation}
	err := w.committer.db.Write(context.Background(), g.write)
	waiters := m.waiters()
	if err == nil {
		for _, caller := range waiters {
			close(caller.done)
		}
		return
	}
	w.cache.forgetRows() // They hold changes that are not in the database.

	// Splitting does not help if the database failed before any lock was taken, or did not respond.
	isOutage := hook.IsTransient(err) && !g.hasLocks || errors.Is(err, context.DeadlineExceeded)
	if isOutage || len(waiters) == 1 {
		for _, caller := range waiters {
			caller.err = err
			close(caller.done)
		}
		return
	}

	for _, caller := range waiters {
		caller.err = nil
		caller.mayBeStored = true
	}
	first, second := m.halves()
	w.commit(first)
	w.commit(second)
}

func (w *writer) stop() {
	w.mu.Lock()
	if !w.isStopped {
		w.isStopped = true
		close(w.wake)
	}
	w.mu.Unlock()
	<-w.stopped
}
