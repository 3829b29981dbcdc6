package store

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// committer writes whatever publishes and outcomes are waiting in one transaction,
// and so shares one fsync among them. It never waits for more: the time that a
// commit takes is what gathers the next group.
type committer struct {
	store         *Store
	subscriptions subscriptionCache
	rows          rowCache
	wake          chan struct{}
	stopped       chan struct{}

	mu          sync.Mutex
	recordings  []*recording
	publishings []*publishing
	closed      bool
}

// waiter is a caller whose write is part of a group.
type waiter struct {
	done chan struct{}
	err  error
	// mayBeStored is set once a commit has failed, since it may have gone through all the same.
	mayBeStored bool
}

// startCommitter starts one for ordinary orgs, or one that is kept apart for isolated orgs.
func startCommitter(store *Store, isApart bool) *committer {
	c := &committer{store: store, subscriptions: newSubscriptionCache(), wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		for range c.wake {
			c.mu.Lock()
			recordings, publishings := c.recordings, c.publishings
			c.recordings, c.publishings = nil, nil
			c.mu.Unlock()
			if len(recordings)+len(publishings) == 0 {
				continue
			}
			began := time.Now()
			c.commit(recordings, publishings)
			took, last := time.Since(began), store.CommitTime()
			store.commitTime.Store(int64(min(took, last+last/16+20*time.Microsecond)))
			if isApart {
				store.isolation.giveWay(took)
			} else {
				store.isolation.noteCommit(took, last)
			}
			// Yielding lets the callers that were just answered send their next writes first, which makes groups half as large again.
			runtime.Gosched()
		}
	}()
	return c
}

// CommitTime is about how long the quicker of the last groups took, which is what the disk costs whatever their size.
func (s *Store) CommitTime() time.Duration { return time.Duration(s.commitTime.Load()) }

func (c *committer) stop() {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		close(c.wake)
	}
	c.mu.Unlock()
	<-c.stopped
}

// await has join add the waiter's write to the next group, and waits for that to commit.
func (c *committer) await(ctx context.Context, w *waiter, join func()) error {
	w.done = make(chan struct{})
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return hook.Errorf(hook.CodeUnavailable, "the server is stopping; try again").WithRetryAfter(time.Second)
	}
	join()
	select {
	case c.wake <- struct{}{}:
	default:
	}
	c.mu.Unlock()

	select {
	case <-w.done:
		return w.err
	case <-ctx.Done(): // while the database hangs, what was given up must not pile up here
		c.mu.Lock()
		defer c.mu.Unlock()
		c.publishings = slices.DeleteFunc(c.publishings, func(p *publishing) bool { return &p.waiter == w })
		return classify(ctx.Err())
	}
}

// commit writes a group and answers its callers. If the write fails, it is split
// until the caller that caused it stands alone.
func (c *committer) commit(recordings []*recording, publishings []*publishing) {
	group := &group{recordings: recordings, publishings: publishings, committer: c}
	err := c.store.transact(context.Background(), writing, group.write)
	if err != nil {
		c.rows.forget()
	}

	waiters := make([]*waiter, 0, len(recordings)+len(publishings))
	for _, recording := range recordings {
		waiters = append(waiters, &recording.waiter)
	}
	for _, publishing := range publishings {
		waiters = append(waiters, &publishing.waiter)
	}
	// A database that fails before any lock is taken, or does not answer, would do the same to the halves.
	if isOutage := hook.IsTransient(err) && !group.locked || errors.Is(err, context.DeadlineExceeded); err != nil && !isOutage && len(waiters) > 1 {
		for _, w := range waiters {
			w.err, w.mayBeStored = nil, true
		}
		someRecordings, somePublishings := (len(recordings)+1)/2, len(publishings)/2
		c.commit(recordings[:someRecordings], publishings[:somePublishings])
		c.commit(recordings[someRecordings:], publishings[somePublishings:])
		return
	}
	for _, w := range waiters {
		if err != nil {
			w.err = err
		}
		close(w.done)
	}
}
