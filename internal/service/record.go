package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// DeliveryDetail is a delivery with what was sent of it.
type DeliveryDetail struct {
	*hook.DeliveryLog
	// Requests are by the attempt's number. One that was not kept is missing, and one that the answer has no room for is nil.
	// For a caller who may not read events, none has a body.
	Requests map[int]*render.Request
	// Payload is the delivery's own body as it was last sent if WasSent, and otherwise as it would be sent now.
	// It is nil for a caller who may not read events, and where its transformation fails.
	Payload []byte
	WasSent bool
	// IsErased says that the event's data is gone, so that Payload has null for it.
	IsErased bool
	// Obstacle is how a redelivery would be refused now, or "".
	Obstacle hook.Code
}

// makings are what a delivery's requests are made from.
type makings struct {
	webhook   *hook.Webhook
	event     *hook.Event
	snapshots map[int64][]byte
	// batch has the deliveries of the one batch that is made again.
	batch []store.Task
}

// mostRequests bounds the signing that one read can cause.
const mostRequests = 50

// Get returns a delivery, with the requests of its latest attempts, or unless attempt is 0 with that one's alone.
func (s *Deliveries) Get(ctx context.Context, caller *Caller, webhookID string, id int64, attempt int) (*DeliveryDetail, error) {
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return nil, err
	}
	var detail *DeliveryDetail
	var from makings
	err := s.options.Store.View(ctx, func(tx *store.Tx) (err error) {
		detail = &DeliveryDetail{Requests: map[int]*render.Request{}}
		if detail.DeliveryLog, from.webhook, err = findDelivery(tx, caller, webhookID, id); err != nil {
			return err
		}
		if attempt < 0 || attempt > detail.Attempts {
			return hook.Invalid("attempt", "must be from 1 to %d, the delivery's attempts", detail.Attempts)
		}
		detail.Obstacle = hook.CodeOf(tx.CheckRedelivery(from.webhook, &detail.Delivery))
		if from.event, err = tx.Event(caller.Org.ID, detail.EventID); err != nil {
			return err
		}
		detail.IsErased = from.event.Erased
		if err := caller.redactLogs(tx, detail.DeliveryLog); err != nil {
			return err
		}
		return from.read(tx, detail.wanted(attempt, from.event))
	})
	if err != nil {
		return nil, err
	}
	if err := s.options.compute(ctx, func() error { return s.fill(detail, attempt, &from) }); err != nil {
		return nil, err
	}
	caller.redactDetail(detail)
	return detail, nil
}

func findDelivery(tx *store.Tx, caller *Caller, webhookID string, id int64) (*hook.DeliveryLog, *hook.Webhook, error) {
	webhook, err := tx.WebhookNamed(caller.Org.ID, webhookID)
	if err != nil {
		return nil, nil, err
	}
	log, err := tx.Delivery(webhook, id)
	return log, webhook, err
}

// wanted returns the attempts whose requests are to be made again, newest first. A body in JSON may take twice its bytes.
func (d *DeliveryDetail) wanted(number int, event *hook.Event) (attempts []*hook.Attempt) {
	most := min(mostRequests, max(1, hook.MaxPageBytes/(2*len(event.Data))-1))
	for i := len(d.History) - 1; i >= 0 && len(attempts) < most; i-- {
		if made := &d.History[i]; made.Sent.SnapshotID != 0 && cmp.Or(number, made.Number) == made.Number {
			if attempts = append(attempts, made); made.Sent.Batch != nil { // which is large
				break
			}
		}
	}
	return attempts
}

func (m *makings) read(tx *store.Tx, attempts []*hook.Attempt) (err error) {
	m.snapshots = map[int64][]byte{}
	for i := 0; err == nil && i < len(attempts); i++ {
		if id := attempts[i].Sent.SnapshotID; m.snapshots[id] == nil {
			m.snapshots[id], err = tx.Snapshot(m.webhook.Ref, id)
		}
		if batch := attempts[i].Sent.Batch; batch != nil && err == nil {
			m.batch, err = tx.Members(m.webhook.Ref, batch.Members)
		}
	}
	return err
}

// deliveries returns those that an attempt carried, or none if they are not all kept.
func (m *makings) deliveries(own *hook.Delivery, made *hook.Attempt) (carried []profile.Delivery) {
	if made.Sent.Batch == nil {
		return []profile.Delivery{{Event: m.event, DeliveryID: own.ID, Sequence: own.Sequence, Attempt: made.Number}}
	}
	for i, task := range m.batch {
		carried = append(carried, profile.Delivery{Event: task.Event, DeliveryID: task.Delivery.ID, Sequence: task.Delivery.Sequence, Attempt: made.Sent.Batch.Members[i].Attempt})
	}
	return carried
}

func (s *Deliveries) fill(detail *DeliveryDetail, number int, from *makings) error {
	const longestWork = 100 * time.Millisecond
	for _, made := range detail.History {
		if made.Sent.SnapshotID != 0 {
			detail.Requests[made.Number] = nil
		}
	}
	began, size := time.Now(), 0
	for _, made := range detail.wanted(number, from.event) {
		past, err := render.Restore(from.snapshots[made.Sent.SnapshotID])
		if err != nil {
			return err
		}
		request := past.Request(made.Sent, from.deliveries(&detail.Delivery, made))
		if detail.Requests[made.Number] = request; request == nil {
			delete(detail.Requests, made.Number)
			continue
		}
		for _, part := range request.Parts {
			if part.Delivery.DeliveryID == detail.ID && !detail.WasSent {
				detail.Payload, detail.WasSent = part.Body.Bytes(), true
			}
		}
		// A transformation may be slow, or make much of a small event.
		if size += request.Body.Len(); past.IsTransformed() && (size > hook.MaxDataBytes || time.Since(began) > longestWork) {
			break
		}
	}
	if detail.WasSent {
		return nil
	}
	chosen, err := s.options.Profiles.Find("profile", from.webhook.Profile)
	if err != nil {
		return err
	}
	preview := profile.Delivery{Event: from.event, Webhook: from.webhook, DeliveryID: detail.ID, Sequence: detail.Sequence, Attempt: max(1, detail.Attempts), SentAt: detail.ChangedAt}
	if part, failure := render.Shape(chosen, preview, expr.Full); failure == nil {
		detail.Payload = part.Body.Bytes()
	}
	return nil
}
