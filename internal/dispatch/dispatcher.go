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
	"log/slog"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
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
	// Leases is nil outside a cluster.
	Leases *Leases
	// PollInterval is a second if zero.
	PollInterval time.Duration
}

// Dispatcher sends the deliveries that are due.
type Dispatcher struct {
	Options
	slots *slots
	hints chan struct{} // that another node has committed
	// starting ends when no new attempt may start.
	starting      context.Context
	stopStarting  context.CancelFunc
	running       sync.WaitGroup
	pollIsFailing bool

	mu      sync.Mutex
	runners map[int64]*runner
}

// New returns a dispatcher that hears of the store's commits.
func New(options Options) *Dispatcher {
	options.PollInterval = cmp.Or(options.PollInterval, time.Second)
	d := &Dispatcher{Options: options, slots: newSlots(), hints: make(chan struct{}, 1), runners: map[int64]*runner{}}
	d.starting, d.stopStarting = context.WithCancel(context.Background())
	options.Store.Listen(func(commit *store.Commit) {
		if d.notify(commit.Queues); commit.Elsewhere {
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
	if err != nil && ctx.Err() == nil && !d.pollIsFailing {
		d.Log.Error("cannot look for due deliveries; will keep trying", "error", err)
	}
	d.pollIsFailing = err != nil
	d.notify(due)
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
			running.mailbox.put(change)
		} else if !change.DueAt.IsZero() && change.DueAt.Before(soon) && d.starting.Err() == nil {
			if lease, ours := d.Leases.enter(change.WebhookRef); ours {
				started := newRunner(d, lease, change.OrgID, change.WebhookRef)
				d.runners[change.WebhookRef] = started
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
	r.lease.exit()
	return true
}
