package receiver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	defaultReconcileInterval = time.Hour
	firstReconcileBackoff    = 2 * time.Second
	maxReconcileBackoff      = 5 * time.Minute
)

// reconcileRegularly reconciles at the feed's interval until ctx ends. After a failure it retries sooner.
func (r *Receiver) reconcileRegularly(ctx context.Context) {
	interval := cmp.Or(r.options.Feed.Interval, defaultReconcileInterval)
	backoff := firstReconcileBackoff
	for {
		err := r.Reconcile(ctx)
		if ctx.Err() != nil {
			return
		}

		delay := interval
		if err != nil {
			r.options.Log.Error("cannot reconcile with the webhook feed; will try again", "error", err)
			delay = min(backoff, interval)
			backoff = min(2*backoff, maxReconcileBackoff)
		} else {
			backoff = firstReconcileBackoff
		}
		if !sleep(ctx, delay) {
			return
		}
	}
}

// Reconcile reads the feed from the stored cursor to its end, and stores the events that the inbox lacks.
// After a 429 it waits and continues. [Receiver.Run] calls it regularly.
func (r *Receiver) Reconcile(ctx context.Context) error {
	if r.options.Feed == nil {
		return errors.New("receiver: there is no Feed to reconcile with")
	}

	for {
		hasMore, err := r.reconcilePage(ctx)
		if err != nil {
			return err
		}
		if !hasMore {
			return nil
		}
	}
}

// reconcilePage stores the next page of the feed, and reports whether more pages follow.
func (r *Receiver) reconcilePage(ctx context.Context) (bool, error) {
	feed := r.options.Feed
	stored, err := r.options.Inbox.Cursor(ctx)
	if err != nil {
		return false, fmt.Errorf("read the feed's cursor: %w", err)
	}
	cursor, isUsable := r.usableCursor(stored)

	page, err := feed.readPage(ctx, r.feedTypes(), cursor)
	if errors.Is(err, errCursorExpired) {
		r.options.Log.Warn("the position in the webhook feed is no longer valid; reading from the oldest event",
			"possible_causes", "events have expired, the server was restored, or the key is another org's")
		page, err = feed.readPage(ctx, r.feedTypes(), "")
	}
	if err != nil {
		return false, err
	}

	events, err := parsePage(page)
	if err != nil {
		return false, err
	}
	entries := r.wantedEntries(events)
	if err := r.reserveSlots(ctx, len(entries)); err != nil {
		return false, err
	}

	defer r.wakeWorker()
	next := r.cursorPrefix(feed.WholeFeed) + page.NextCursor
	restart := !isUsable
	if err := r.options.Inbox.AddPage(ctx, entries, stored, next, restart); err != nil {
		return false, fmt.Errorf("store a page of the feed: %w", err)
	}
	return page.HasMore, nil
}

func parsePage(page *feedPage) ([]*Event, error) {
	events := make([]*Event, len(page.Events))
	for i, body := range page.Events {
		event, err := parseEvent(body, "", "")
		if err != nil {
			return nil, fmt.Errorf("in the feed: %w", err)
		}
		events[i] = event
	}
	return events, nil
}

// usableCursor removes the query prefix from a stored cursor, and returns the server's cursor. It returns false if the
// cursor was stored for a different query, which may have skipped events that the current query needs.
func (r *Receiver) usableCursor(stored string) (string, bool) {
	if cursor, found := strings.CutPrefix(stored, r.cursorPrefix(r.options.Feed.WholeFeed)); found {
		return cursor, true
	}

	// The whole feed contains every webhook's events, so its cursor is valid for one webhook too. Starting from the
	// beginning instead would repeat the events that are older than the inbox remembers.
	const wholeFeed = true
	if cursor, found := strings.CutPrefix(stored, r.cursorPrefix(wholeFeed)); found {
		return cursor, true
	}
	return "", false
}

// cursorPrefix identifies the query that a stored cursor belongs to. Inboxes store it, so its form must not change.
func (r *Receiver) cursorPrefix(wholeFeed bool) string {
	feed := r.options.Feed
	query := append([]string{feed.Org}, r.feedTypes()...)
	if !wholeFeed {
		query = append(query, "webhook="+feed.Webhook)
	}
	// A test org and a live org may have the same name. Live adds nothing, so that its stored cursors stay valid.
	if feed.Environment == "test" {
		query = append(query, "environment=test")
	}

	hash := sha256.Sum256(fmt.Appendf(nil, "%q", query))
	return hex.EncodeToString(hash[:]) + " "
}

// feedTypes returns the types that are read from the feed.
func (r *Receiver) feedTypes() []string {
	if len(r.options.Feed.Types) > 0 {
		return r.options.Feed.Types
	}
	return r.options.Types
}
