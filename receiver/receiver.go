// Package receiver receives Arauto's webhooks without losing, repeating or reordering events.
//
// A [Receiver] is an [http.Handler]. It verifies each delivery, stores its event once, and only then responds.
// [Receiver.Run] passes the stored events to your function, one at a time and in order, and fetches missed events
// from the feed.
//
// With a [Profile] it receives the webhooks of another sender, such as Stripe, GitHub or Shopify.
//
// Events are stored in an [Inbox], which comes from the sqlite or postgres subpackage.
package receiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/signature"
)

const (
	defaultMaxPending = 100_000
	// defaultRetention is longer than the 90 days for which Arauto keeps the events of an org that came from Svix.
	defaultRetention = 100 * 24 * time.Hour
)

var defaultRetrySchedule = []time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
}

// Options configure a [Receiver]. Inbox and Handle are required, and so is either Secrets or Verify.
type Options struct {
	Inbox Inbox
	// Secrets are the webhook's secrets, or its whpk_ public keys. During a rotation, give the old and the new one.
	Secrets []string
	// Verify replaces the built-in check of webhook-signature, svix-signature or X-KB-Signature.
	Verify func(header http.Header, body []byte) error
	// Profile describes the sender's requests, and needs Secrets. If it is nil, the sender is Arauto.
	// Do not change the profile after calling [New].
	Profile *Profile
	// IgnoreUnsignedID applies if no signature covers the sender's id, as with GitHub and Shopify. By default, requests
	// are one event if they have the same id, type and body. With IgnoreUnsignedID the id is not compared. A replay
	// with a changed id is then dropped, but so is a real event with the same type and body as an earlier event.
	IgnoreUnsignedID bool

	// Handle processes one event. If it returns an error or panics, the event is retried and later events wait.
	// After a crash Handle may see an event a second time, so it should be safe to repeat.
	Handle func(ctx context.Context, event *Event) error
	// Types are the event types to handle, or patterns such as "order.*". Other events are ignored. Nil means all.
	Types []string
	// SkipStale ignores a stale event, instead of passing it to Handle with Stale set.
	SkipStale bool
	// RetrySchedule lists the delays between tries of Handle. After the last try the event is set aside, and
	// [Receiver.Failed] lists it. Nil means 1s, 5s, 30s, 2m, 10m and 30m.
	RetrySchedule []time.Duration

	// Feed, if it is not nil, is read at the start and then regularly.
	Feed *Feed
	// MaxPending is how many events may wait in the inbox before deliveries get 503. The default is 100,000.
	MaxPending int
	// Retention is how long the inbox remembers a finished event, so that it can recognize a duplicate.
	// It must be longer than the sender keeps events. The default is 100 days.
	Retention time.Duration
	// Log receives errors and warnings. The default is [slog.Default].
	Log *slog.Logger
}

func (o *Options) validate() error {
	if o.Inbox == nil || o.Handle == nil {
		return errors.New("receiver: Inbox and Handle are required")
	}

	isGiven := func(secret string) bool { return strings.TrimSpace(secret) != "" }
	if o.Verify == nil && !slices.ContainsFunc(o.Secrets, isGiven) {
		return errors.New("receiver: Secrets has no secret; is its variable set?")
	}
	for _, secret := range o.Secrets {
		if err := signature.CheckSecret(secret); err != nil {
			return fmt.Errorf("receiver: %w", err)
		}
	}

	if err := checkPatterns(o.Types); err != nil {
		return err
	}
	if err := o.validateProfile(); err != nil {
		return err
	}
	if o.Feed != nil {
		return o.Feed.validate()
	}
	return nil
}

// validateProfile rejects the options that cannot work with the profile, or without one.
func (o *Options) validateProfile() error {
	switch {
	case o.Profile == nil && o.IgnoreUnsignedID:
		return errors.New("receiver: IgnoreUnsignedID needs a Profile")
	case o.Profile == nil:
		return nil
	case o.Verify != nil:
		return errors.New("receiver: give a Profile or Verify, not both")
	case o.Feed != nil && !o.Profile.MatchesFeed():
		return fmt.Errorf("receiver: the profile %s cannot have a Feed, whose events have another shape", o.Profile.Name)
	case o.SkipStale && !o.Profile.NamesObjects():
		return fmt.Errorf("receiver: SkipStale has no effect with the profile %s, whose body names no object",
			o.Profile.Name)
	}
	return nil
}

func (o *Options) setDefaults() {
	if o.RetrySchedule == nil {
		o.RetrySchedule = defaultRetrySchedule
	}
	if o.MaxPending == 0 {
		o.MaxPending = defaultMaxPending
	}
	if o.Retention == 0 {
		o.Retention = defaultRetention
	}
	if o.Log == nil {
		o.Log = slog.Default()
	}
}

// Receiver stores deliveries in an inbox, and passes their events to your function.
type Receiver struct {
	options Options
	// reader is nil if there is no profile.
	reader *profileReader
	// wakeUp tells the worker that the inbox has changed.
	wakeUp chan struct{}
	// largeBodies has one element for each large body that is in memory.
	largeBodies chan struct{}
	// freeSlots is how many more events may be added before the pending events are counted again.
	freeSlots atomic.Int64
}

// New returns a receiver, or an error if the options are not valid.
func New(options Options) (*Receiver, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.setDefaults()
	r := &Receiver{
		options:     options,
		wakeUp:      make(chan struct{}, 1),
		largeBodies: make(chan struct{}, maxLargeBodies),
	}

	if options.Profile != nil {
		verifier, err := options.Profile.newVerifier(options.Secrets)
		if err != nil {
			return nil, err
		}
		r.reader = &profileReader{
			profile:          options.Profile,
			verifier:         verifier,
			ignoreUnsignedID: options.IgnoreUnsignedID,
		}
	}
	return r, nil
}

// Run handles stored events and reads the feed until ctx ends. It logs errors of the inbox or the feed, and retries.
func (r *Receiver) Run(ctx context.Context) {
	var background sync.WaitGroup
	background.Go(func() { r.forgetRegularly(ctx) })
	if r.options.Feed != nil {
		background.Go(func() { r.reconcileRegularly(ctx) })
	}

	r.runWorker(ctx)
	background.Wait()
}

// Failed returns the events that were set aside because Handle kept failing, oldest first.
func (r *Receiver) Failed(ctx context.Context) ([]*Entry, error) {
	entries, err := r.options.Inbox.Failed(ctx)
	if err != nil {
		return nil, err
	}

	failed := make([]*Entry, len(entries))
	for i, entry := range entries {
		failed[i] = new(*entry)
		_, failed[i].Body = splitStored(entry.Body)
	}
	return failed, nil
}

// Retry puts an event that was set aside back at its place in the order.
func (r *Receiver) Retry(ctx context.Context, id string) error {
	defer r.wakeWorker()

	found, err := r.options.Inbox.Retry(ctx, id)
	if err != nil {
		return fmt.Errorf("receiver: retry event %q: %w", id, err)
	}
	if !found {
		return fmt.Errorf("receiver: no event %q is set aside", id)
	}
	return nil
}

// forgetRegularly deletes the finished events that are older than the retention, once an hour.
func (r *Receiver) forgetRegularly(ctx context.Context) {
	for {
		err := r.options.Inbox.Forget(ctx, time.Now().Add(-r.options.Retention))
		if err != nil && ctx.Err() == nil {
			r.options.Log.Error("cannot forget old webhook events", "error", err)
		}
		if !sleep(ctx, time.Hour) {
			return
		}
	}
}

var errInboxFull = errors.New("the inbox is full")

// reserveSlots returns errInboxFull if MaxPending events are waiting already. Counting them is slow, so it counts
// only when the slots that were free at the last count are used up.
func (r *Receiver) reserveSlots(ctx context.Context, count int) error {
	if r.freeSlots.Add(-int64(count)) >= 0 {
		return nil
	}

	pending, err := r.options.Inbox.Pending(ctx)
	if err != nil {
		return fmt.Errorf("count pending events: %w", err)
	}
	r.freeSlots.Store(int64(r.options.MaxPending - pending - count))
	if pending >= r.options.MaxPending {
		return errInboxFull
	}
	return nil
}

func (r *Receiver) wakeWorker() {
	select {
	case r.wakeUp <- struct{}{}:
	default:
	}
}

// sleep waits for a duration. It returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
