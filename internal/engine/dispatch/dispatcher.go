// Package dispatch decides what to send when.
//
// A webhook with something due has one runner, a goroutine that alone starts its
// attempts; an idle webhook has none. A commit hands fresh deliveries straight to
// the runner, and a poll of the due times is the safety net and the clock for
// long retries. What a runner holds is only a copy: dropping it loses nothing.
//
// A lane stays busy until its attempt's outcome is committed, so a crash can
// repeat only the one delivery that was in flight.
//
// In a cluster each node runs the webhooks of the partitions that it has leased. It
// starts an attempt only if its lease outlasts it, and the store refuses an outcome
// from a node whose partition has changed hands.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// Options are what a Dispatcher works with.
type Options struct {
	Store        *store.Store
	Profiles     profile.Set
	Destinations destination.Kinds
	Log          *slog.Logger
	Metrics      *telemetry.Metrics
	Traces       *telemetry.Traces
	// Memory is the bytes that sending may take, and Sockets how many it may have open. Zero is the default.
	Memory, Sockets int64
	// Leases is nil outside a cluster.
	Leases *Leases
	// PollInterval is a second if zero.
	PollInterval time.Duration
	// Jitter returns a number from 0 to 1, which places a delivery's next retry. It is random if nil.
	Jitter func(*hook.Delivery) float64
}

// Dispatcher sends the deliveries that are due.
type Dispatcher struct {
	Options
	budget   budget
	payloads *payloads
	holds    holds
	hints    chan struct{} // that the queues are worth a look before the next poll
	// starting ends when no new attempt may start.
	starting      context.Context
	stopStarting  context.CancelFunc
	running       sync.WaitGroup
	pollIsFailing atomic.Bool
	// stalledAt is when a request last failed for want of something on this node.
	stalledAt atomic.Pointer[time.Time]
	// heldBytes is how much each runner may keep of its backlog, as the runners now number.
	heldBytes atomic.Int64

	mu      sync.Mutex
	runners map[int64]*runner
}

// New returns a dispatcher that hears of the store's commits.
func New(options Options) *Dispatcher {
	options.PollInterval = cmp.Or(options.PollInterval, time.Second)
	if options.Jitter == nil {
		options.Jitter = func(*hook.Delivery) float64 { return rand.Float64() }
	}
	d := &Dispatcher{Options: options, budget: newBudget(options.Memory, options.Sockets), hints: make(chan struct{}, 1), runners: map[int64]*runner{}}
	d.payloads = &payloads{store: options.Store, memory: d.budget.largeData, byRef: map[int64]*payload{}}
	d.holds.store = options.Store
	d.starting, d.stopStarting = context.WithCancel(context.Background())
	options.Store.Listen(func(commit *store.Commit) {
		if commit.HoldsChanged {
			d.holds.changed.Store(true)
		}
		if d.notify(commit.Queues); commit.Elsewhere || commit.HoldsChanged {
			select {
			case d.hints <- struct{}{}:
			default:
			}
		}
	})
	return d
}

// Run dispatches until ctx ends, and then waits for the attempts in flight to finish and be recorded.
func (d *Dispatcher) Run(ctx context.Context) {
	if d.Leases != nil {
		var keeping sync.WaitGroup
		stop := make(chan struct{})
		keeping.Go(func() { d.Leases.keep(d.starting, stop) })
		defer keeping.Wait()
		defer close(stop)
	}
	ticker := time.NewTicker(d.PollInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		began := time.Now()
		d.poll(ctx)
		took := time.Since(began)
		select {
		case <-d.hints:
			time.Sleep(min(took, d.PollInterval)) // so that a long list of due queues cannot keep a connection busy
		case <-ticker.C:
		case <-ctx.Done():
		}
	}

	d.mu.Lock()
	d.stopStarting()
	d.mu.Unlock()
	d.running.Wait()
}

func (d *Dispatcher) poll(ctx context.Context) {
	due, err := d.Store.DueQueues(ctx, time.Now().Add(d.PollInterval))
	if wasFailing := d.pollIsFailing.Swap(err != nil); err != nil && ctx.Err() == nil && !wasFailing {
		d.Log.Error("cannot look for due deliveries; will keep trying", "error", err)
	}
	d.notify(due)
}

// Check says why this node cannot send, if it cannot.
func (d *Dispatcher) Check() error {
	switch stalledAt := d.stalledAt.Load(); {
	case d.pollIsFailing.Load():
		return errors.New("it cannot read the queues")
	case !d.Leases.areFresh():
		return errors.New("it cannot renew its lease")
	case stalledAt != nil && time.Since(*stalledAt) < 3*errorPause:
		return errors.New("it is short of files, ports or memory")
	}
	return nil
}

// stalled logs once for each spell of failures.
func (d *Dispatcher) stalled(reason string) {
	d.Metrics.SendStalled()
	if last := d.stalledAt.Swap(new(time.Now())); last == nil || time.Since(*last) > time.Minute {
		d.Log.Error("cannot send; no attempt is spent, and it will keep trying", "error", reason)
	}
}

// linger is how long a runner waits rather than ending. It is longer than the
// poll looks ahead, so that a runner which the poll started stays for its work.
func (d *Dispatcher) linger() time.Duration { return 2 * max(d.PollInterval, time.Second) }

func (d *Dispatcher) notify(changes []store.QueueChange) {
	soon := time.Now().Add(d.linger())
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range changes {
		change := &changes[i]
		if running := d.runners[change.WebhookRef]; running != nil {
			running.mailbox.put(change, int(d.heldBytes.Load()))
		} else if !change.DueAt.IsZero() && change.DueAt.Before(soon) && d.starting.Err() == nil {
			if lease, ours := d.Leases.enter(change.WebhookRef); ours {
				started := newRunner(d, lease, change.OrgID, change.WebhookRef)
				d.runners[change.WebhookRef] = started
				d.shareLookahead()
				d.running.Go(started.run)
			}
		}
	}
}

// retire removes a runner, unless an update has come for it in the meantime.
func (d *Dispatcher) retire(r *runner) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(r.mailbox.signal) > 0 && !r.mustStop() {
		return false
	}
	delete(d.runners, r.webhookRef)
	d.shareLookahead()
	r.lease.exit()
	return true
}

func (d *Dispatcher) shareLookahead() {
	d.heldBytes.Store(min(maxHeldBytes, 1+d.budget.lookaheadBytes/int64(1+len(d.runners))))
}
