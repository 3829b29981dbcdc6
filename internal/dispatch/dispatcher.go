// Package dispatch decides what to send when.
//
// A webhook with something due has one runner, a goroutine that alone starts its
// attempts; an idle webhook has none. A commit hands fresh deliveries straight to
// the runner, and a poll of the due times is the safety net and the clock for
// long retries. What a runner holds is only a copy: dropping it loses nothing.
//
// A lane stays busy until its attempt's outcome is committed, so a crash can
// repeat only the one delivery that was in flight.
package dispatch

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/egress"
	"github.com/arauto-webhooks/arauto/internal/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Options are what a Dispatcher works with.
type Options struct {
	Store    *store.Store
	Profiles profile.Set
	Client   *egress.Client
	Log      *slog.Logger
	// PollInterval is a second if zero.
	PollInterval time.Duration
}

// Dispatcher sends the deliveries that are due.
type Dispatcher struct {
	Options
	slots *slots
	// starting ends when no new attempt may start.
	starting     context.Context
	stopStarting context.CancelFunc
	running      sync.WaitGroup

	mu      sync.Mutex
	runners map[int64]*runner
}

// New returns a dispatcher that hears of the store's commits.
func New(options Options) *Dispatcher {
	options.PollInterval = cmp.Or(options.PollInterval, time.Second)
	d := &Dispatcher{Options: options, slots: newSlots(), runners: map[int64]*runner{}}
	d.starting, d.stopStarting = context.WithCancel(context.Background())
	options.Store.Listen(func(commit *store.Commit) { d.notify(commit.Queues) })
	return d
}

// Run dispatches until ctx ends, and then waits for the attempts in flight to finish and be recorded.
func (d *Dispatcher) Run(ctx context.Context) {
	ticker := time.NewTicker(d.PollInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		d.poll(ctx)
		select {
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
	if err != nil && ctx.Err() == nil {
		d.Log.Error("cannot look for due deliveries", "error", err)
	}
	d.notify(due)
}

// linger is how long a runner waits rather than ending. It is longer than the
// poll looks ahead, so that a runner which the poll started stays for its work.
func (d *Dispatcher) linger() time.Duration { return 2 * d.PollInterval }

func (d *Dispatcher) notify(changes []store.QueueChange) {
	soon := time.Now().Add(d.linger())
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range changes {
		change := &changes[i]
		if running := d.runners[change.WebhookRef]; running != nil {
			running.mailbox.put(change)
		} else if !change.DueAt.IsZero() && change.DueAt.Before(soon) && d.starting.Err() == nil {
			started := newRunner(d, change.OrgID, change.WebhookRef)
			d.runners[change.WebhookRef] = started
			d.running.Go(started.run)
		}
	}
}

// retire removes a runner, unless news has come for it in the meantime.
func (d *Dispatcher) retire(r *runner) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(r.mailbox.signal) > 0 && d.starting.Err() == nil {
		return false
	}
	delete(d.runners, r.webhookRef)
	return true
}
