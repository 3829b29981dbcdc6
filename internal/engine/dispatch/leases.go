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
	beatInterval = time.Second
	// leaseSlack is how much longer than the slowest attempt a lease lasts. Attempts
	// go on starting through this much trouble with the database, less leaseMargin.
	leaseSlack  = 10 * time.Second
	leaseMargin = time.Second
)

// Leases are the partitions that this node sends for. A nil *Leases holds them all, for good.
type Leases struct {
	store *store.Store
	log   *slog.Logger
	// length covers the longest timeout that a webhook of this node has had. It only grows.
	length atomic.Int64
	// validUntil is on this node's clock, counted from before the heartbeat was sent,
	// so it is never later than the database's.
	validUntil atomic.Pointer[time.Time]
	// renewedAt is when the last heartbeat that went through was sent.
	renewedAt atomic.Pointer[time.Time]
	// beatWanted is signalled when a partition can be released, or the lease must be longer.
	beatWanted chan struct{}

	mu   sync.Mutex
	held [store.Partitions]*lease
}

// lease is one unbroken hold on a partition. A runner lives within one, since its copy is worthless after a gap.
type lease struct {
	leases *Leases
	fence  store.Fence
	// ending is set once no new attempt may start in it.
	ending  atomic.Bool
	runners int // guarded by leases.mu
}

// Join makes this node a member of its cluster.
func Join(ctx context.Context, s *store.Store, log *slog.Logger) (*Leases, error) {
	const usualTimeout = 10 * time.Second
	l := &Leases{store: s, log: log, beatWanted: make(chan struct{}, 1)}
	l.length.Store(int64(usualTimeout + leaseSlack))
	return l, l.beat(ctx, false)
}

// cover reports whether an attempt with this timeout may start now, and has the lease grow if it is too short for one.
// So a long timeout delays a fail-over only on the nodes that use it.
func (l *Leases) cover(timeout time.Duration) bool {
	if l == nil {
		return true
	}
	if length := l.length.Load(); length < int64(timeout+leaseSlack) && l.length.CompareAndSwap(length, int64(timeout+leaseSlack)) {
		l.beatNow()
	}
	return l.Outlast(timeout + leaseMargin)
}

func (l *Leases) beatNow() {
	select {
	case l.beatWanted <- struct{}{}:
	default:
	}
}

// Leave gives up every partition at once. Nothing may be in flight.
func (l *Leases) Leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if _, err := l.store.Beat(ctx, store.Heartbeat{Leaving: true}); err != nil {
		l.log.Warn("cannot leave the cluster; the lease will run out instead", "error", err)
	}
	return nil
}

// Held counts the partitions that this node sends for.
func (l *Leases) Held() (count int) {
	if l == nil {
		return store.Partitions
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range l.held {
		if held != nil && !held.ending.Load() && l.Outlast(0) {
			count++
		}
	}
	return count
}

// Outlast reports whether the leases will still hold after span.
func (l *Leases) Outlast(span time.Duration) bool {
	return l == nil || time.Until(*l.validUntil.Load()) > span
}

// areFresh reports whether heartbeats have been going through.
func (l *Leases) areFresh() bool {
	return l == nil || time.Since(*l.renewedAt.Load()) < leaseSlack-leaseMargin
}

// keep beats until stop closes. Once leaving ends it gives partitions up as they drain.
func (l *Leases) keep(leaving context.Context, stop <-chan struct{}) {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for begunLeaving, failing := leaving.Done(), false; ; {
		select {
		case <-stop:
			return
		case <-begunLeaving:
			begunLeaving = nil
		case <-ticker.C:
		case <-l.beatWanted:
		}
		ctx, cancel := context.WithTimeout(context.Background(), leaseSlack)
		err := l.beat(ctx, leaving.Err() != nil)
		cancel()
		if err != nil && !failing {
			l.log.Error("cannot renew this node's lease", "error", err)
		}
		failing = err != nil
	}
}

func (l *Leases) beat(ctx context.Context, leaving bool) error {
	beat := store.Heartbeat{Lease: time.Duration(l.length.Load()), Leaving: leaving}
	l.mu.Lock()
	for _, held := range l.held {
		if held != nil && held.ending.Load() && held.runners == 0 {
			beat.Released = append(beat.Released, held.fence)
		}
	}
	l.mu.Unlock()
	sentAt := time.Now()
	holdings, err := l.store.Beat(ctx, beat)
	if err != nil {
		return err
	}
	l.adopt(holdings)
	// Only now, or a partition that was lost would seem held under the new lease.
	l.validUntil.Store(new(sentAt.Add(beat.Lease)))
	l.renewedAt.Store(&sentAt)
	return nil
}

func (l *Leases) adopt(holdings *store.Holdings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition, held := range l.held {
		if held != nil && !slices.Contains(holdings.Fences, held.fence) {
			held.ending.Store(true)
			l.held[partition] = nil
		}
	}
	kept := 0
	for _, fence := range holdings.Fences {
		if l.held[fence.Partition] == nil {
			l.held[fence.Partition] = &lease{leases: l, fence: fence}
		}
		if held := l.held[fence.Partition]; kept < holdings.Share && !held.ending.Load() {
			kept++
		} else if !held.ending.Swap(true) {
			held.releaseIfDrained()
		}
	}
}

// enter returns the lease that a webhook's runner would live in, and false if the webhook is another node's.
func (l *Leases) enter(webhookRef int64) (*lease, bool) {
	if l == nil {
		return nil, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.held[store.PartitionOf(webhookRef)]
	if held == nil || held.ending.Load() {
		return nil, false
	}
	held.runners++
	return held, true
}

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
	if p.runners == 0 && p.ending.Load() {
		p.leases.beatNow()
	}
}

func (p *lease) hasEnded() bool { return p != nil && p.ending.Load() }

func (p *lease) currentFence() store.Fence {
	if p == nil {
		return store.Fence{}
	}
	return p.fence
}
