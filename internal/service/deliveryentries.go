package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Entry is a delivery with its event and the URLs of its attempts.
type Entry struct {
	*hook.DeliveryLog
	Event *hook.Event
	// URLs maps the snapshot id of each attempt to the URL that the attempt used. An attempt may have no snapshot.
	URLs map[int64]string
}

// Entries is [Deliveries.List] with each delivery's event and URLs. A page with large events ends early.
func (s *Deliveries) Entries(
	ctx context.Context, caller *Caller, webhookID string, query hook.LogQuery,
) (hook.PartialPage[Entry], error) {
	if err := caller.requireInOrg(auth.ReadEvents); err != nil {
		return hook.PartialPage[Entry]{}, err
	}
	logs, err := s.List(ctx, caller, webhookID, query)
	if err != nil {
		return hook.PartialPage[Entry]{}, err
	}

	urls := map[int64]string{}
	page, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.PartialPage[Entry], error) {
		return readEntries(tx.For(caller.Org.ID), logs, urls)
	})
	if err != nil {
		return hook.PartialPage[Entry]{}, fmt.Errorf("read the events and URLs of deliveries: %w", err)
	}

	for snapshotID, url := range urls {
		urls[snapshotID] = caller.redactURL(url)
	}
	events := make([]*hook.Event, len(page.Items))
	for i, entry := range page.Items {
		events[i] = entry.Event
	}
	if err := s.options.showEvents(ctx, caller, events); err != nil {
		return hook.PartialPage[Entry]{}, err
	}
	return page, nil
}

// readEntries makes an entry of each delivery. It fills urls, which all the entries share.
func readEntries(
	org store.Scope, logs hook.PartialPage[hook.DeliveryLog], urls map[int64]string,
) (hook.PartialPage[Entry], error) {
	var eventRefs []int64
	for _, log := range logs.Items {
		if !slices.Contains(eventRefs, log.EventRef) {
			eventRefs = append(eventRefs, log.EventRef)
		}
	}
	events, err := org.Events().At(eventRefs, hook.MaxPageBytes)
	if err != nil {
		return hook.PartialPage[Entry]{}, err
	}

	var page hook.PartialPage[Entry]
	page.HasMore = logs.HasMore
	page.Next = logs.Next
	for i, log := range logs.Items {
		index := slices.Index(eventRefs, log.EventRef)
		if index >= len(events) {
			// The page has no room for this event. The first event always fits, so there is a delivery before this one.
			page.HasMore = true
			page.Next = hook.PositionOf(logs.Items[i-1])
			break
		}
		if events[index] == nil {
			continue // The event has just expired.
		}
		if err := readURLs(org, log, urls); err != nil {
			return hook.PartialPage[Entry]{}, err
		}
		page.Items = append(page.Items, &Entry{DeliveryLog: log, Event: events[index], URLs: urls})
	}
	return page, nil
}

// readURLs adds the URLs of a delivery's attempts to urls, by snapshot id.
func readURLs(org store.Scope, log *hook.DeliveryLog, urls map[int64]string) error {
	for _, attempt := range log.History {
		snapshotID := attempt.Sent.SnapshotID
		if snapshotID == 0 || urls[snapshotID] != "" {
			continue
		}
		snapshot, err := org.Snapshots().Text(log.WebhookRef, snapshotID)
		if err != nil {
			return err
		}
		url, _, err := render.AddressIn(snapshot)
		if err != nil {
			return err
		}
		urls[snapshotID] = url
	}
	return nil
}
