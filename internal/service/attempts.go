package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Entry is a delivery with what else a list of attempts or of messages shows.
type Entry struct {
	*hook.DeliveryLog
	Event *hook.Event
	// URLs are where its attempts went, by their snapshot's id, where that is on record.
	URLs map[int64]string
}

// Entries is [Deliveries.List] with each delivery's event and URLs. A page with large events ends early.
func (s *Deliveries) Entries(ctx context.Context, caller *Caller, webhookID string, query hook.LogQuery) (page hook.PartialPage[Entry], _ error) {
	logs, err := s.List(ctx, caller, webhookID, query)
	if err = cmp.Or(caller.requireInOrg(auth.ReadEvents), err); err != nil {
		return page, err
	}
	var refs []int64
	for _, log := range logs.Items {
		if !slices.Contains(refs, log.EventRef) {
			refs = append(refs, log.EventRef)
		}
	}
	urls := map[int64]string{}
	err = s.options.Store.View(ctx, func(tx *store.Tx) error {
		page = hook.PartialPage[Entry]{Page: hook.Page[Entry]{HasMore: logs.HasMore}, Next: logs.Next}
		events, err := tx.EventsAt(refs, hook.MaxPageBytes)
		for i := 0; err == nil && i < len(logs.Items); i++ {
			switch at := slices.Index(refs, logs.Items[i].EventRef); {
			case at >= len(events):
				page.HasMore, page.Next = true, hook.PositionOf(logs.Items[i-1])
				return nil
			case events[at] != nil: // else it has just expired
				page.Items, err = append(page.Items, &Entry{logs.Items[i], events[at], urls}), readURLs(tx, logs.Items[i], urls)
			}
		}
		return err
	})
	for id, url := range urls {
		urls[id] = caller.redactURL(url)
	}
	return page, err
}

func readURLs(tx *store.Tx, log *hook.DeliveryLog, urls map[int64]string) error {
	for _, made := range log.History {
		if id := made.Sent.SnapshotID; id != 0 && urls[id] == "" {
			text, err := tx.Snapshot(log.WebhookRef, id)
			if err == nil {
				urls[id], err = render.URLIn(text)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Standing counts the deliveries to a webhook of the events accepted in a period, a window at a time.
func (s *Deliveries) Standing(ctx context.Context, caller *Caller, webhookID string, period hook.Period) (total store.DeliveryCounts, _ error) {
	webhook, err := s.options.readWebhook(ctx, caller, auth.ReadWebhooks, webhookID)
	for rest, began := &period, time.Now(); err == nil && rest != nil; {
		if time.Since(began) > longestCount {
			return total, hook.Errorf(hook.CodeLimitExceeded, "the period has more events than can be counted in %s; ask for a shorter one", longestCount)
		}
		from, before := *rest, total
		err = s.options.Store.View(ctx, func(tx *store.Tx) (err error) {
			total, rest, err = tx.CountStanding(webhook, from, before)
			return err
		})
	}
	return total, err
}

// ExpungeAnswer removes what a receiver answered to one attempt.
func (s *Deliveries) ExpungeAnswer(ctx context.Context, caller *Caller, webhookID string, id int64, number int) error {
	_, err := s.change(ctx, caller, webhookID, id, "delivery.expunge_answer", func(tx *store.Tx, webhook *hook.Webhook, delivery *hook.Delivery) error {
		log, err := tx.Delivery(webhook, id)
		if err != nil || number < 1 || number > len(log.History) {
			return cmp.Or(err, hook.NotFound("attempt"))
		}
		return tx.ExpungeAnswer(delivery, log.History[number-1])
	})
	return err
}

// Place returns where a delivery stands in the log.
func (s *Deliveries) Place(ctx context.Context, caller *Caller, webhookID string, id int64) (hook.Position, error) {
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return hook.Position{}, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Position, error) {
		log, _, err := findDelivery(tx, caller, webhookID, id)
		return hook.PositionOf(cmp.Or(log, new(hook.DeliveryLog))), err
	})
}
