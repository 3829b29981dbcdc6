package dispatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	heartbeatInterval = time.Second
	// leaseSlack is how much longer than the slowest attempt a lease lasts. When the database
	// is in trouble, attempts go on starting for leaseSlack minus leaseMargin.
	leaseSlack = 10 * time.Second
	// leaseMargin is how much of the lease must be left when an attempt reaches its timeout.
	leaseMargin = time.Second
	// usualTimeout is the attempt timeout that a new node's lease allows for.
	usualTimeout = 10 * time.Second
	// leaveTimeout bounds the last heartbeat of a node that is stopping.
	leaveTimeout = 5 * time.Second
)

// Leases tracks the partitions whose deliveries this node sends. A nil *Leases owns every partition permanently.
type Leases struct {
	store *store.Store
	log   *slog.Logger
	// length is a time.Duration that covers the longest timeout that a webhook of this node has had. It only grows.
	length atomic.Int64
	// validUntil is on this node's clock. It counts from before the heartbeat was sent,
	// so it is never later than the time in the database.
	validUntil atomic.Pointer[time.Time]
	// renewedAt is when the last successful heartbeat was sent.
	renewedAt atomic.Pointer[time.Time]
	// heartbeatNow is signalled when a partition can be released, or when the lease must be longer.
	heartbeatNow chan struct{}

	mu          sync.Mutex
	byPartition [store.Partitions]*lease
}

// lease is one unbroken period in which this node owns a partition.
// A runner lives within one lease, because its lookahead is worthless after a gap.
type lease struct {
	leases *Leases
	fence  store.Fence
	// ending is set once no new attempt may start under this lease.
	ending  atomic.Bool
	runners int // guarded by leases.mu
}

// Join makes this node a member of its cluster.
func Join(ctx context.Context, s *store.Store, log *slog.Logger) (*Leases, error) {
	l := &Leases{store: s, log: log, heartbeatNow: make(chan struct{}, 1)}
	l.length.Store(int64(usualTimeout + leaseSlack))
	if err := l.heartbeat(ctx, false); err != nil {
		return nil, err
	}
	return l, nil
}

// Leave gives up every partition at once. No attempt may be in flight.
func (l *Leases) Leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()

	if _, err := l.store.Beat(ctx, store.Heartbeat{Leaving: true}); err != nil {
		l.log.Warn("cannot leave the cluster; the lease will run out instead", "error", err)
	}
	return nil
}

// Owned counts the partitions that this node sends for.
func (l *Leases) Owned() int {
	if l == nil {
		return store.Partitions
	}
	if !l.Outlast(0) {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	count := 0
	for _, owned := range l.byPartition {
		if owned.isActive() {
			count++
		}
	}
	return count
}

// Outlast reports whether the leases will still be valid after span.
func (l *Leases) Outlast(span time.Duration) bool {
	return l == nil || time.Until(*l.validUntil.Load()) > span
}

// covers reports whether an attempt with this timeout may start now. If the lease is too short for such an attempt,
// covers asks for a longer one. So a long timeout delays a fail-over only on the nodes that use it.
func (l *Leases) covers(timeout time.Duration) bool {
	if l == nil {
		return true
	}
	length := l.length.Load()
	needed := int64(timeout + leaseSlack)
	if length < needed && l.length.CompareAndSwap(length, needed) {
		signal(l.heartbeatNow)
	}
	return l.Outlast(timeout + leaseMargin)
}

// areFresh reports whether recent heartbeats have succeeded.
func (l *Leases) areFresh() bool {
	return l == nil || time.Since(*l.renewedAt.Load()) < leaseSlack-leaseMargin
}

// keepRenewing sends heartbeats until stop is closed. Once accepting has ended,
// it gives up each partition as soon as the partition's runners have ended.
func (l *Leases) keepRenewing(accepting context.Context, stop <-chan struct{}) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()

	beginLeaving := accepting.Done()
	wasFailing := false
	for {
		select {
		case <-stop:
			return
		case <-beginLeaving:
			beginLeaving = nil
		case <-ticker.C:
		case <-l.heartbeatNow:
		}

		ctx, cancel := context.WithTimeout(context.Background(), leaseSlack)
		err := l.heartbeat(ctx, accepting.Err() != nil)
		cancel()
		if err != nil && !wasFailing {
			l.log.Error("cannot renew this node's lease", "error", err)
		}
		wasFailing = err != nil
	}
}

func (l *Leases) heartbeat(ctx context.Context, leaving bool) error {
	beat := store.Heartbeat{
		Lease:    time.Duration(l.length.Load()),
		Leaving:  leaving,
		Released: l.drainedFences(),
	}
	sentAt := time.Now()
	holdings, err := l.store.Beat(ctx, beat)
	if err != nil {
		return err
	}

	// The order matters: if the time were extended first, a lost partition would seem to be owned under the new lease.
	l.adopt(holdings)
	l.validUntil.Store(new(sentAt.Add(beat.Lease)))
	l.renewedAt.Store(&sentAt)
	return nil
}

// drainedFences returns the fences of the leases that are ending and have no runner left.
func (l *Leases) drainedFences() []store.Fence {
	l.mu.Lock()
	defer l.mu.Unlock()

	var fences []store.Fence
	for _, owned := range l.byPartition {
		if owned != nil && owned.isDrained() {
			fences = append(fences, owned.fence)
		}
	}
	return fences
}

// adopt updates the leases to match the partitions that the store has assigned to this node. If the node has more
// partitions than its share, adopt starts to release the excess.
func (l *Leases) adopt(holdings *store.Holdings) {
	l.mu.Lock()
	defer l.mu.Unlock()

	for partition, owned := range l.byPartition {
		if owned != nil && !slices.Contains(holdings.Fences, owned.fence) {
			owned.ending.Store(true)
			l.byPartition[partition] = nil
		}
	}

	kept := 0
	for _, fence := range holdings.Fences {
		owned := l.byPartition[fence.Partition]
		if owned == nil {
			owned = &lease{leases: l, fence: fence}
			l.byPartition[fence.Partition] = owned
		}
		if owned.hasEnded() {
			continue
		}
		if kept < holdings.Share {
			kept++
			continue
		}
		owned.ending.Store(true)
		owned.releaseIfDrained()
	}
}

// owns reports whether this node sends for a webhook.
func (l *Leases) owns(webhookRef int64) bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.byPartition[store.PartitionOf(webhookRef)].isActive()
}

// enter counts a new runner in its webhook's lease, and returns the lease. It reports false if another node
// sends for the webhook. Outside a cluster the lease is nil.
func (l *Leases) enter(webhookRef int64) (*lease, bool) {
	if l == nil {
		return nil, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	owned := l.byPartition[store.PartitionOf(webhookRef)]
	if !owned.isActive() {
		return nil, false
	}
	owned.runners++
	return owned, true
}

// exit undoes [Leases.enter].
func (p *lease) exit() {
	if p == nil {
		return
	}
	p.leases.mu.Lock()
	defer p.leases.mu.Unlock()

	p.runners--
	p.releaseIfDrained()
}

func (p *lease) releaseIfDrained() {
	if p.isDrained() {
		signal(p.leases.heartbeatNow)
	}
}

func (p *lease) isDrained() bool {
	return p.runners == 0 && p.ending.Load()
}

func (p *lease) isActive() bool {
	return p != nil && !p.ending.Load()
}

func (p *lease) hasEnded() bool {
	return p != nil && p.ending.Load()
}

func (p *lease) currentFence() store.Fence {
	if p == nil {
		return store.Fence{}
	}
	return p.fence
}
