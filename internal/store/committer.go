package store

import (
	"context"
	"runtime"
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
	memory        memory
	wake          chan struct{}
	stopped       chan struct{}

	mu         sync.Mutex
	recordings []*recording
	line       line
	closed     bool
}

// ticket is a caller's place in a group.
type ticket struct {
	done chan struct{}
	err  error
	// doubtful is set once a commit has failed, since it may have gone through all the same.
	doubtful bool
}

func (t *ticket) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

func startCommitter(store *Store, maxWeight int) *committer {
	c := &committer{store: store, line: line{maxWeight: maxWeight}, subscriptions: subscriptionCache{map[int64]*subscriptions{}, &store.sieves}, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go func() {
		defer close(c.stopped)
		for range c.wake {
			for took := time.Duration(0); ; {
				recordings, publishings := c.take(took)
				if len(recordings)+len(publishings) == 0 {
					break
				}
				began := time.Now()
				c.commit(recordings, publishings)
				took = time.Since(began)
				// The callers just answered are queued on this processor. Running them first makes groups half as large again.
				runtime.Gosched()
			}
		}
	}()
	return c
}

// committerFor keeps an org to one writer, so that writers seldom wait for each other's locks.
// Where there are several, half are for the orgs that flood, so that the quiet ones seldom wait for their commits.
func (s *Store) committerFor(orgID int64) *committer {
	half := len(s.committers) / 2
	if half == 0 {
		return s.committers[0]
	}
	place := PartitionOf(orgID) % half
	if s.floods.includes(orgID) {
		place += half
	}
	return s.committers[place]
}

func (c *committer) stop() {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		close(c.wake)
	}
	c.mu.Unlock()
	<-c.stopped
}

// submit runs join, which joins a queue unless that is full, and wakes the writer.
func (c *committer) submit(join func() bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return hook.Refuse(hook.CodeUnavailable, "the server is stopping; try again").After(time.Second)
	}
	if !join() {
		return hook.Refuse(hook.CodeUnavailable, "the server is overloaded; try again").After(time.Second)
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return nil
}

func (c *committer) take(lastTook time.Duration) (recordings []*recording, publishings []*publishing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	recordings, c.recordings = c.recordings, nil
	return recordings, c.line.take(lastTook, len(recordings) > 0)
}

// commit writes a group and answers its callers. If the write fails, it is split
// until the caller that caused it stands alone.
func (c *committer) commit(recordings []*recording, publishings []*publishing) {
	group := &group{recordings: recordings, publishings: publishings, subscriptions: c.subscriptions, memory: &c.memory}
	err := c.store.transact(context.Background(), writing, group.write)
	if err != nil {
		c.memory.forget()
	}

	tickets := make([]*ticket, 0, len(recordings)+len(publishings))
	for _, recording := range recordings {
		tickets = append(tickets, &recording.ticket)
	}
	for _, publishing := range publishings {
		tickets = append(tickets, &publishing.ticket)
	}
	// With no locks taken the database itself is at fault, and halves would fare no better.
	if err != nil && group.locked && len(tickets) > 1 {
		for _, ticket := range tickets {
			ticket.err, ticket.doubtful = nil, true
		}
		someRecordings, somePublishings := (len(recordings)+1)/2, len(publishings)/2
		c.commit(recordings[:someRecordings], publishings[:somePublishings])
		c.commit(recordings[someRecordings:], publishings[somePublishings:])
		return
	}
	for _, ticket := range tickets {
		if err != nil {
			ticket.err = err
		}
		close(ticket.done)
	}
}
