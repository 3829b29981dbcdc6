package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// maxFeedCandidates is about how many of an org's events one page of a webhook's feed looks at.
const maxFeedCandidates = 5000

// WebhookFeedPage is a part of one webhook's feed. It may be short, or empty, and still have more after it.
type WebhookFeedPage struct {
	FeedPage
	// Missed has the refs of the items that came while the webhook was disabled. The caller must run its filter on them.
	Missed []int64
	// Held says that a hold is on, so the page is empty and Next has not moved.
	Held bool
}

// WebhookFeed reads, oldest first, the events that a webhook was owed or missed while it was disabled.
// It leaves out an event that was erased, or whose delivery was cancelled.
func (e Events) WebhookFeed(webhook *hook.Webhook, query FeedQuery) (*WebhookFeedPage, error) {
	counter, positions, err := e.openFeed(query)
	if err != nil {
		return nil, err
	}
	holds, err := e.tx.Holds().On(e.orgID)
	if err != nil {
		return nil, fmt.Errorf("read the holds: %w", err)
	}
	page := &WebhookFeedPage{Held: len(holds) > 0}
	if page.Held {
		page.Next = query.Cursor
		if page.Next.IsZero() {
			page.Next = hook.Latest(hook.AtOnce, query.Horizon.Add(-time.Microsecond))
			page.Next = hook.Latest(page.Next, counter.prunedThrough)
		}
		return page, nil
	}

	listed, stoppedAt, err := e.walkWebhookFeed(webhook, query, positions)
	if err != nil {
		return nil, err
	}
	refs := make([]int64, min(len(listed), query.Limit))
	for i := range refs {
		refs[i] = listed[i].ref
	}
	page.Items, err = e.existingAt(refs, hook.MaxPageBytes, hook.MaxDataBytes)
	if err != nil {
		return nil, err
	}
	page.Items, err = beforeUnreadable(page.Items)
	if err != nil {
		return nil, err
	}
	for _, event := range listed[:len(page.Items)] {
		if event.isMissed {
			page.Missed = append(page.Missed, event.ref)
		}
	}

	switch {
	case len(page.Items) < len(listed):
		page.HasMore = true
		page.Next = page.Items[len(page.Items)-1].AcceptedAt
	case !stoppedAt.IsZero():
		page.HasMore = true
		page.Next = stoppedAt
	default:
		page.Next = feedEnd(counter, positions, query.Cursor)
	}
	page.keepWithin(query.Period)
	return page, nil
}

// beforeUnreadable ends a page before its first unreadable event, and fails if the page starts with one.
// A receiver handles whatever its feed has, so the event must neither be listed nor be skipped silently.
func beforeUnreadable(events []*hook.Event) ([]*hook.Event, error) {
	index := slices.IndexFunc(events, func(event *hook.Event) bool { return event.Unreadable })
	switch index {
	case -1:
		return events, nil
	case 0:
		return nil, events[0].CheckReadable()
	default:
		return events[:index], nil
	}
}

// listedEvent is an event that belongs in a webhook's feed.
type listedEvent struct {
	ref      int64
	isMissed bool
}

// walkWebhookFeed goes through the org's feed until it has more than a page of the webhook's events, or has looked at
// too many. It returns the position of the last event that it looked at, or zero if it reached the end.
// Most webhooks get most events, so the first step is one page long, and only later steps are longer.
func (e Events) walkWebhookFeed(
	webhook *hook.Webhook, query FeedQuery, positions span,
) ([]listedEvent, time.Time, error) {
	const growth = 8
	var listed []listedEvent
	step := query.Limit
	seen := 0
	for {
		candidates, err := e.entries(entryQuery{patterns: query.Patterns, positions: positions, count: step + 1})
		if err != nil {
			return nil, time.Time{}, err
		}
		found, err := e.listedAmong(webhook, RefsOf(candidates))
		if err != nil {
			return nil, time.Time{}, fmt.Errorf("find the events of webhook %s: %w", webhook.ID, err)
		}
		listed = append(listed, found...)
		if len(candidates) <= step {
			return listed, time.Time{}, nil
		}

		seen += len(candidates)
		positions.after = candidates[len(candidates)-1].position
		if len(listed) > query.Limit || seen >= maxFeedCandidates {
			return listed, time.UnixMicro(positions.after), nil
		}
		step = min(step*growth, maxFeedCandidates-seen)
	}
}

// listedAmong returns the events that belong in a webhook's feed, in the order of refs.
func (e Events) listedAmong(webhook *hook.Webhook, refs []int64) ([]listedEvent, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	isAmong, list := e.sql.Among("events.ref", "$2", refs)
	query := `
		SELECT events.ref, deliveries.id IS NOT NULL, type, extras, CASE WHEN deliveries.id IS NULL THEN routing END
		FROM events LEFT JOIN deliveries ON event_ref = events.ref AND webhook_ref = $1
		WHERE ` + isAmong + ` AND NOT erased
			AND (deliveries.id IS NULL AND NOT ` + isCancelledFor("events.ref", "$1") +
		` OR status <> 'cancelled' AND NOT dismissed)`
	byRef := map[int64]listedEvent{}
	err := e.sql.Query(query, db.Args{webhook.Ref, list}, func(rows db.Rows) error {
		var event hook.Event
		var hasDelivery bool
		var routing []byte
		if err := rows.Scan(&event.Ref, &hasDelivery, &event.Type, extrasField(&event.Extras), &routing); err != nil {
			return err
		}
		_, reasons, err := decodeRouting(routing)
		if err != nil {
			return err
		}
		isMissed := reasons[webhook.Ref] == hook.WasDisabled && webhook.IsSubscribedTo(&event)
		if hasDelivery || isMissed {
			byRef[event.Ref] = listedEvent{ref: event.Ref, isMissed: isMissed}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	var listed []listedEvent
	for _, ref := range refs {
		if event, found := byRef[ref]; found {
			listed = append(listed, event)
		}
	}
	return listed, nil
}
