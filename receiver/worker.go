package receiver

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
)

// ErrNotNow says, wrapped in an error from Handle, that the fault is not the
// event's, as when your own database is down. The event is tried again every
// few seconds for as long as it takes, and is never set aside for it.
var ErrNotNow = errors.New("not now")

// pollInterval is how soon the worker notices what another process has added, or an inbox that is back.
const pollInterval = time.Second

func (r *Receiver) work(ctx context.Context) {
	for ctx.Err() == nil {
		wait := pollInterval
		err := r.options.Inbox.Work(ctx, func() error {
			entry, err := r.options.Inbox.Next(ctx)
			if entry == nil || err != nil {
				return err
			}
			if wait = min(time.Until(entry.RetryAt), pollInterval); wait > 0 {
				return nil
			}
			return r.process(ctx, entry)
		})
		if err != nil && ctx.Err() == nil {
			r.options.Log.Error("cannot work through the webhook inbox", "error", err)
			sleep(ctx, pollInterval)
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-r.arrived:
			case <-ctx.Done():
			}
		}
	}
}

func (r *Receiver) process(ctx context.Context, entry *Entry) error {
	event, failure := parsePayload(entry.Body, entry.ID)
	newestOf := ""
	if failure == nil {
		var err error
		if event.Stale, err = r.isStale(ctx, event); err != nil {
			return err
		}
		if event.Attempt = entry.Attempts + 1; !event.Stale {
			newestOf = event.objectKey()
		}
		if !event.Stale || !r.options.SkipStale {
			failure = r.handle(ctx, event)
		}
	}
	switch {
	case failure == nil:
		entry.State, entry.Error = Done, ""
	case ctx.Err() != nil:
		return ctx.Err() // it was cut short, and stays as it is
	default:
		newestOf = ""
		r.fail(entry, failure)
	}
	return r.save(ctx, entry, newestOf)
}

// save tries until it works, since the other way out is to handle the event again.
func (r *Receiver) save(ctx context.Context, entry *Entry, newestOf string) error {
	for {
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		err := r.options.Inbox.Save(saving, entry, newestOf)
		cancel()
		if err == nil || !sleep(ctx, pollInterval) {
			return err
		}
		r.options.Log.Error("cannot note that a webhook event was handled; trying again", "id", entry.ID, "error", err)
	}
}

func (r *Receiver) isStale(ctx context.Context, event *Event) (bool, error) {
	if event.objectKey() == "" {
		return false, nil
	}
	entry, latest, err := r.options.Inbox.Latest(ctx, event.ID, event.objectKey())
	if latest == nil || err != nil {
		return false, err
	}
	other, err := parsePayload(latest.Body, latest.ID)
	return err == nil && r.isOlder(event, other, entry.FeedPosition, latest.FeedPosition), err
}

func (r *Receiver) handle(ctx context.Context, event *Event) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return r.options.Handle(ctx, event)
}

func (r *Receiver) fail(entry *Entry, failure error) {
	const notNowPause, maxErrorBytes = 2 * time.Second, 2000
	text := failure.Error()
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxErrorBytes)], "\x00", " "), "?")
	repeated := text == entry.Error
	switch entry.Error = text; {
	case errors.Is(failure, ErrNotNow):
		if entry.RetryAt = time.Now().Add(notNowPause); repeated {
			return
		}
	case entry.Attempts < len(r.options.RetrySchedule):
		entry.RetryAt = time.Now().Add(r.options.RetrySchedule[entry.Attempts])
		entry.Attempts++
	default:
		entry.State = Failed
		entry.Attempts++
		r.options.Log.Error("set a webhook event aside", "id", entry.ID, "attempts", entry.Attempts, "error", text)
		return
	}
	r.options.Log.Warn("cannot handle a webhook event; will try again", "id", entry.ID, "error", text)
}

// Failed returns the events that were set aside because Handle kept failing, oldest first.
func (r *Receiver) Failed(ctx context.Context) ([]*Entry, error) { return r.options.Inbox.Failed(ctx) }

// Retry puts an event that was set aside back at its place in the order.
func (r *Receiver) Retry(ctx context.Context, id string) error {
	defer r.wake()
	found, err := r.options.Inbox.Retry(ctx, id)
	if err == nil && !found {
		return fmt.Errorf("receiver: no event %q is set aside", id)
	}
	return err
}

func (r *Receiver) forgetRegularly(ctx context.Context) {
	for awake := true; awake; awake = sleep(ctx, time.Hour) {
		if err := r.options.Inbox.Forget(ctx, time.Now().Add(-r.options.Retention)); err != nil && ctx.Err() == nil {
			r.options.Log.Error("cannot forget old webhook events", "error", err)
		}
	}
}
