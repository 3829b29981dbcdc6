package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// DeliveryDetail is a delivery with the requests that were sent for it.
// Requests are not stored. They are rebuilt from the event and a snapshot of the webhook.
type DeliveryDetail struct {
	*hook.DeliveryLog
	// Requests maps an attempt's number to its request. The key is absent if the request cannot be rebuilt.
	// The value is nil if the request was omitted to limit the size or the cost of the response.
	// If the caller may not read payloads, no request has a body.
	Requests map[int]*render.Request
	// Payload is the body for this delivery alone. If WasSent is true, it is the body that was last sent. Otherwise it
	// is the body that would be sent now.
	// It is nil if the caller may not read payloads, or if the webhook's transformation fails.
	Payload []byte
	WasSent bool
	// IsErased is true if the event's data has been erased. Payload then has null in place of the data.
	IsErased bool
	// Obstacle is the code of the error that a redelivery would get now, or "" if it would be accepted.
	Obstacle hook.Code
	// Waits says why a pending delivery, or a redelivery, has not been sent yet.
	Waits []hook.Wait
	// Cancellation is nil unless the delivery is cancelled.
	Cancellation *hook.Cancellation
}

const (
	// maxRebuiltRequests limits the number of requests that one read rebuilds and signs.
	maxRebuiltRequests = 50
	// maxRebuildTime bounds the time that one read spends on a webhook's transformation.
	maxRebuildTime = 100 * time.Millisecond
)

// Get returns a delivery with the requests of its latest attempts.
// If attempt is not 0, it rebuilds only the request of the attempt with that number.
func (s *Deliveries) Get(
	ctx context.Context, caller *Caller, webhookID string, id int64, attempt int,
) (*DeliveryDetail, error) {
	if err := caller.requireInOrg(auth.ReadWebhooks); err != nil {
		return nil, err
	}

	builder, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*detailBuilder, error) {
		return readDetail(tx, caller, webhookID, id, attempt)
	})
	if err != nil {
		return nil, err
	}

	// Rendering is heavy work, so it runs after the database connection has been released.
	err = s.options.compute(ctx, func() error { return builder.build(s.options.Profiles) })
	if err != nil {
		return nil, fmt.Errorf("rebuild the delivery's requests: %w", err)
	}
	caller.redactDetail(builder.detail)
	if caller.seesPayloads() {
		if err := s.options.auditReads(ctx, caller, builder.reads()...); err != nil {
			return nil, err
		}
	}
	return builder.detail, nil
}

// detailBuilder holds a detail that has no requests yet, and everything that is needed to rebuild them.
type detailBuilder struct {
	detail  *DeliveryDetail
	webhook *hook.Webhook
	event   *hook.Event
	// attempts are the attempts whose requests will be rebuilt, newest first.
	attempts  []*hook.Attempt
	snapshots map[int64][]byte
	// batch holds the deliveries of the attempt that was a batch. At most one such attempt is rebuilt.
	batch []store.Task
}

func readDetail(tx *store.Tx, caller *Caller, webhookID string, id int64, attempt int) (*detailBuilder, error) {
	webhook, err := tx.For(caller.Org.ID).Webhooks().Named(webhookID)
	if err != nil {
		return nil, err
	}
	log, err := tx.For(webhook.OrgID).Deliveries().Get(webhook, id)
	if err != nil {
		return nil, err
	}
	if attempt < 0 || attempt > log.Attempts {
		return nil, hook.Invalid("attempt", "must be from 1 to %d, the delivery's attempts", log.Attempts)
	}
	redeliveryErr := checkRedelivery(tx.For(webhook.OrgID), webhook, &log.Delivery)
	event, err := tx.For(caller.Org.ID).Events().Get(log.EventID)
	if err != nil {
		return nil, fmt.Errorf("read the delivery's event: %w", err)
	}
	if err := caller.redactLogs(tx, log); err != nil {
		return nil, err
	}
	waits, err := readWaits(tx, webhook, &log.Delivery)
	if err != nil {
		return nil, fmt.Errorf("find why the delivery waits: %w", err)
	}
	cancellation, err := readCancellation(tx, caller, &log.Delivery)
	if err != nil {
		return nil, fmt.Errorf("find who cancelled the delivery: %w", err)
	}

	builder := &detailBuilder{
		detail: &DeliveryDetail{
			DeliveryLog:  log,
			Requests:     map[int]*render.Request{},
			IsErased:     event.Erased,
			Obstacle:     hook.CodeOf(redeliveryErr),
			Waits:        waits,
			Cancellation: cancellation,
		},
		webhook:   webhook,
		event:     event,
		attempts:  attemptsToRebuild(log, event, attempt),
		snapshots: map[int64][]byte{},
	}
	if err := builder.readSnapshotsAndBatch(tx); err != nil {
		return nil, err
	}
	return builder, nil
}

// attemptsToRebuild returns as many attempts as fit in a response, newest first.
// If number is not 0, it returns only the attempt with that number.
func attemptsToRebuild(log *hook.DeliveryLog, event *hook.Event, number int) []*hook.Attempt {
	// A body may double in size when it is encoded as a JSON string. One body is subtracted for the Payload field.
	bodyBytes := 2 * max(1, len(event.Data))
	bodiesThatFit := hook.MaxPageBytes/bodyBytes - 1
	maxAttempts := min(maxRebuiltRequests, max(1, bodiesThatFit))

	var attempts []*hook.Attempt
	for i := range slices.Backward(log.History) {
		attempt := &log.History[i]
		isWanted := number == 0 || number == attempt.Number
		if !isWanted || attempt.Sent.SnapshotID == 0 {
			continue
		}
		attempts = append(attempts, attempt)

		// A batch is large, so stop after the first batch.
		if len(attempts) == maxAttempts || attempt.Sent.Batch != nil {
			break
		}
	}
	return attempts
}

func (b *detailBuilder) readSnapshotsAndBatch(tx *store.Tx) error {
	for _, attempt := range b.attempts {
		sent := attempt.Sent
		if b.snapshots[sent.SnapshotID] == nil {
			snapshot, err := tx.For(b.webhook.OrgID).Snapshots().Text(b.webhook.Ref, sent.SnapshotID)
			if err != nil {
				return fmt.Errorf("read the snapshot of attempt %d: %w", attempt.Number, err)
			}
			b.snapshots[sent.SnapshotID] = snapshot
		}
		if sent.Batch != nil {
			members, err := tx.For(b.webhook.OrgID).Deliveries().OfBatch(b.webhook.Ref, sent.Batch.Members)
			if err != nil {
				return fmt.Errorf("read the batch of attempt %d: %w", attempt.Number, err)
			}
			b.batch = members
		}
	}
	return nil
}

// reads returns the payload reads to audit. The request of a batch also has the payloads of other events.
func (b *detailBuilder) reads() []payloadRead {
	reads := []payloadRead{readOfEvent(b.event.OrgID, b.event.ID)}
	if len(b.batch) > 1 {
		reads = append(reads, readOfList(b.event.OrgID))
	}
	return reads
}

// build fills in the detail's requests and payload.
func (b *detailBuilder) build(profiles profile.Set) error {
	if err := b.rebuildRequests(); err != nil {
		return err
	}
	if b.detail.WasSent {
		return nil
	}
	return b.previewPayload(profiles)
}

func (b *detailBuilder) rebuildRequests() error {
	detail := b.detail
	for _, attempt := range detail.History {
		if attempt.Sent.SnapshotID != 0 {
			detail.Requests[attempt.Number] = nil
		}
	}

	startedAt := time.Now()
	totalBytes := 0
	for _, attempt := range b.attempts {
		snapshot, err := render.Restore(b.snapshots[attempt.Sent.SnapshotID])
		if err != nil {
			return err
		}
		request := snapshot.Request(attempt.Sent, b.deliveriesOf(attempt))
		if request == nil {
			delete(detail.Requests, attempt.Number)
			continue
		}
		detail.Requests[attempt.Number] = request

		for _, part := range request.Parts {
			if part.Delivery.DeliveryID == detail.ID && !detail.WasSent {
				detail.Payload = part.Body.Bytes()
				detail.WasSent = true
			}
		}

		// A transformation may be slow, or may make a large body from a small event.
		totalBytes += request.Body.Len()
		isOverBudget := totalBytes > hook.MaxDataBytes || time.Since(startedAt) > maxRebuildTime
		if snapshot.IsTransformed() && isOverBudget {
			break
		}
	}
	return nil
}

// deliveriesOf returns the deliveries that an attempt carried, or none if some of them are no longer stored.
func (b *detailBuilder) deliveriesOf(attempt *hook.Attempt) []profile.Delivery {
	if attempt.Sent.Batch == nil {
		return []profile.Delivery{{
			Event:      b.event,
			DeliveryID: b.detail.ID,
			Sequence:   b.detail.Sequence,
			Attempt:    attempt.Number,
		}}
	}

	var deliveries []profile.Delivery
	for i, task := range b.batch {
		deliveries = append(deliveries, profile.Delivery{
			Event:      task.Event,
			DeliveryID: task.Delivery.ID,
			Sequence:   task.Delivery.Sequence,
			Attempt:    attempt.Sent.Batch.Members[i].Attempt,
		})
	}
	return deliveries
}

// previewPayload sets the payload to the body that would be sent now.
func (b *detailBuilder) previewPayload(profiles profile.Set) error {
	format, err := profiles.Find("profile", b.webhook.Profile)
	if err != nil {
		return err
	}
	delivery := profile.Delivery{
		Event:      b.event,
		Webhook:    b.webhook,
		DeliveryID: b.detail.ID,
		Sequence:   b.detail.Sequence,
		Attempt:    max(1, b.detail.Attempts),
		SentAt:     b.detail.ChangedAt,
	}
	// If the transformation fails, the delivery is still shown, without a payload.
	if part, err := render.Shape(format, delivery, expr.Full); err == nil {
		b.detail.Payload = part.Body.Bytes()
	}
	return nil
}
