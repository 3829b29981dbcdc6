// Package receiver is the receiving side of Arauto's webhooks, done right.
//
// A [Receiver] is an [http.Handler] that verifies each delivery, stores its event
// once, and only then answers. [Receiver.Run] hands the stored events to your
// function, one at a time and in order, and fills gaps from the feed.
//
// The inbox that events are stored in comes from the sqlite or postgres subpackage.
package receiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/signature"
)

const maxBodyBytes = 4 << 20

// Options configure a [Receiver]. Inbox, Handle, and Secrets or Verify are required.
type Options struct {
	Inbox Inbox
	// Secrets are the webhook's, or its whpk_ public keys. Give both during a rotation.
	Secrets []string
	// Verify replaces the usual check, which is of webhook-signature, svix-signature or else of X-KB-Signature.
	Verify func(header http.Header, body []byte) error

	// Handle does the work. An error or a panic has it tried again, and later events wait.
	// A crash can make it see an event twice, so it should be safe to repeat.
	Handle func(ctx context.Context, event *Event) error
	// Types are the types to handle, or patterns such as "order.*". Others are passed over. Nil is all.
	Types []string
	// SkipStale passes over a stale event instead of handing it on with Stale set.
	SkipStale bool
	// RetrySchedule is the pauses between tries of Handle. After the last, the event
	// is set aside, for [Receiver.Failed]. Nil is 1s, 5s, 30s, 2m, 10m and 30m.
	RetrySchedule []time.Duration

	// Feed, unless nil, is read at the start and then regularly.
	Feed *Feed
	// MaxPending is how many events may wait before deliveries get 503. It is 100,000 if zero.
	MaxPending int
	// Retention is how long a finished event is remembered, and so known again. It must
	// be longer than the sender keeps events, and is 45 days if zero.
	Retention time.Duration
	// Log is [slog.Default] if nil.
	Log *slog.Logger
}

// Receiver takes deliveries in and works through them.
type Receiver struct {
	options Options
	// arrived wakes the worker.
	arrived chan struct{}
	// room counts down the events that may be added before the inbox is counted again.
	room atomic.Int64
}

// New checks the options.
func New(options Options) (*Receiver, error) {
	switch {
	case options.Inbox == nil, options.Handle == nil:
		return nil, errors.New("receiver: Inbox and Handle are required")
	case options.Verify == nil && !slices.ContainsFunc(options.Secrets, func(secret string) bool { return strings.TrimSpace(secret) != "" }):
		return nil, errors.New("receiver: Secrets has no secret; is its variable set?")
	}
	for _, secret := range options.Secrets {
		if err := signature.CheckSecret(secret); err != nil {
			return nil, fmt.Errorf("receiver: %w", err)
		}
	}
	if err := cmp.Or(checkPatterns(options.Types), options.Feed.check()); err != nil {
		return nil, err
	}
	if options.RetrySchedule == nil {
		options.RetrySchedule = []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute}
	}
	options.MaxPending = cmp.Or(options.MaxPending, 100_000)
	options.Retention = cmp.Or(options.Retention, 45*24*time.Hour)
	options.Log = cmp.Or(options.Log, slog.Default())
	return &Receiver{options: options, arrived: make(chan struct{}, 1)}, nil
}

var typePattern = regexp.MustCompile(`^(\*|[\w-]+)([./:](\*|[\w-]+))*$`)

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !typePattern.MatchString(pattern) {
			return fmt.Errorf("receiver: %q is not an event type, or a pattern such as order.*, *.created or *", pattern)
		}
	}
	return nil
}

func matches(patterns []string, eventType string) bool {
	return len(patterns) == 0 || eventType == "" || slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, eventType) })
}

// match lets a * at the end stand for one or more segments, and any other for exactly one.
func match(pattern, eventType string) bool {
	literal, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return literal == eventType
	}
	eventType, found := strings.CutPrefix(eventType, literal)
	if !found || rest == "" {
		return found
	}
	end := strings.IndexAny(eventType, "./:")
	return end >= 0 && match(rest, eventType[end:])
}

// Run handles stored events, and reconciles, until ctx ends. Trouble with the
// inbox or the feed is logged, and tried again.
func (r *Receiver) Run(ctx context.Context) {
	var working sync.WaitGroup
	working.Go(func() { r.forgetRegularly(ctx) })
	if r.options.Feed != nil {
		working.Go(func() { r.reconcileRegularly(ctx) })
	}
	r.work(ctx)
	working.Wait()
}

// ServeHTTP answers 204 once the event, or each of a batch, is stored, 400 to a request that does not
// verify or cannot be read, and 503 if the inbox is down or full. It never answers 410.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "deliveries are POSTed", http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the body is larger than 4 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	var events []*Event
	if err == nil {
		events, err = r.read(request.Header, body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err := r.store(request.Context(), events); err != nil {
		r.options.Log.Error("cannot store a webhook event", "id", events[0].ID, "error", err)
		w.Header().Set("Retry-After", "10")
		http.Error(w, "the inbox is down or full", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (r *Receiver) read(header http.Header, body []byte) ([]*Event, error) {
	signedID, err := r.authenticate(header, body)
	if err != nil {
		return nil, err
	}
	if batch := parseBatch(header, body); batch != nil {
		return batch, nil
	}
	var event *Event
	switch {
	case r.options.Verify != nil:
		event, err = parseEvent(body, "", header.Get("Webhook-Id"))
	case signedID != "" && header.Get("Svix-Id") != "":
		event, err = parsePayload(body, signedID)
	default:
		event, err = parseEvent(body, signedID, "")
	}
	return []*Event{event}, err
}

// authenticate returns the id in the headers if the signature covers it.
func (r *Receiver) authenticate(header http.Header, body []byte) (signedID string, _ error) {
	if r.options.Verify != nil {
		return "", r.options.Verify(header, body)
	}
	now, secrets := time.Now(), r.options.Secrets
	err := signature.VerifyStandard(header, body, now, secrets...)
	switch {
	case err == nil && header.Get("Webhook-Signature") == "":
		return header.Get("Svix-Id"), nil
	case err == nil:
		return header.Get("Webhook-Id"), nil
	}
	// A secret that the sender cannot read as base64 signs only the other header, under which only the body's
	// id is signed. During a rotation away from one, webhook-signature is there but is the new secret's.
	if own := header.Get("X-Kb-Signature"); own != "" && (header.Get("Webhook-Signature") == "" || errors.Is(err, signature.ErrSecret) || errors.Is(err, signature.ErrMismatch)) {
		err = signature.VerifyTimestamped(own, body, now, secrets...)
	}
	return "", err
}

func (r *Receiver) store(ctx context.Context, events []*Event) error {
	var entries []Entry
	for _, event := range events {
		if matches(r.options.Types, event.Type) {
			entries = append(entries, Entry{ID: event.ID, Body: event.Body})
		}
	}
	if entries == nil {
		return nil
	}
	// Well inside the sender's ten seconds, so that it hears 503 and not silence.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := r.makeRoom(ctx, len(entries)); err != nil {
		return err
	}
	defer r.wake()
	return addAll(ctx, r.options.Inbox, entries)
}

var errFull = errors.New("the inbox is full")

func (r *Receiver) makeRoom(ctx context.Context, events int) error {
	if r.room.Add(-int64(events)) >= 0 {
		return nil
	}
	pending, err := r.options.Inbox.Pending(ctx)
	if err != nil {
		return err
	}
	if r.room.Store(int64(r.options.MaxPending - pending - events)); pending >= r.options.MaxPending {
		return errFull
	}
	return nil
}

func (r *Receiver) wake() {
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
