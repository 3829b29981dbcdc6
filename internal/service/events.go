package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Events takes events in, and erases them.
type Events struct {
	options *Options
	auth    *Auth
}

// NewEvent is an event as published.
type NewEvent = intake.Event

// Publish stores one event, and returns once it is on disk.
func (s *Events) Publish(ctx context.Context, caller *Caller, published NewEvent) (*hook.Receipt, error) {
	if err := caller.requireInOrg(auth.Publish); err != nil {
		return nil, err
	}
	event, err := s.prepare(ctx, caller, &published)
	if err != nil {
		return nil, err
	}
	request := ingest.Request{Events: []hook.Event{event}, Claim: caller.claim}
	if published.ShortID {
		request.NewID = func() string { return hook.NewShortID("msg_") }
	}
	receipts, err := s.ingest(ctx, request)
	if err != nil {
		return nil, err
	}
	return &receipts[0], nil
}

// PublishBatch stores events in order, all or none.
func (s *Events) PublishBatch(ctx context.Context, caller *Caller, published []NewEvent) (_ []hook.Receipt, err error) {
	if err := caller.Require(auth.Publish); err != nil {
		return nil, err
	}
	if len(published) == 0 {
		return nil, hook.Invalid("events", "needs at least one event")
	}
	if len(published) > hook.MaxBatchEvents {
		return nil, hook.Errorf(hook.CodeLimitExceeded, "has more than %d events, which is the limit", hook.MaxBatchEvents).WithField("events")
	}
	events := make([]hook.Event, len(published))
	for i := range published {
		if events[i], err = s.prepare(ctx, caller, &published[i]); err != nil {
			return nil, hook.Within(fmt.Sprintf("events[%d]", i), err)
		}
	}
	return s.ingest(ctx, ingest.Request{Events: events, Claim: caller.claim, Batch: true})
}

func (s *Events) ingest(ctx context.Context, request ingest.Request) (_ []hook.Receipt, err error) {
	if request.Schemas, err = s.auth.known.schemasOf(ctx, s.options.Store, request.Events); err != nil {
		return nil, err
	}
	endSpan := s.options.Traces.Publish(ctx, request.Events)
	receipts, err := s.options.Ingester.Publish(ctx, request)
	endSpan(err)
	return receipts, err
}

// Broadcast starts a job that publishes an event to each org that exists now, under one id.
func (s *Events) Broadcast(ctx context.Context, caller *Caller, published NewEvent) (*hook.Job, error) {
	event, err := published.Normalized()
	if err = cmp.Or(caller.Require(auth.Operate), err); err != nil {
		return nil, err
	}
	if caller.Org != nil {
		return nil, hook.Invalid("Arauto-Org", "cannot go with a broadcast, which is to every org")
	}
	schemas, refusal := s.auth.known.schemasOf(ctx, s.options.Store, []hook.Event{event})
	if enforced := schemas[event.Type]; enforced != nil {
		refusal = s.options.compute(ctx, func() error { return enforced.Check(&event, s.options.APIVersion) })
	}
	return commit(ctx, s.options, caller, inInstallation(auth.Operate), func(tx *change) (*hook.Job, error) {
		if refusal != nil { // which waits for the answer that an idempotency key may have
			return nil, refusal
		}
		event.ID, event.CreatedAt, event.APIVersion = cmp.Or(event.ID, hook.NewEventID()), cmp.Or(event.CreatedAt, tx.Now()), cmp.Or(event.APIVersion, s.options.APIVersion)
		job := &hook.Job{Action: hook.BroadcastJob, EventID: event.ID, By: caller.Actor()}
		job.Filter.Patterns = hook.Patterns{hook.Pattern(event.Type)}
		if err := tx.CreateBroadcast(job, &event); err != nil {
			return nil, err
		}
		return job, tx.auditOld(store.NoOrg, "job.start", decimal(job.ID), auditFields{"action": shown(job.Action), "type": shown(event.Type), "event_id": shown(event.ID)}.added())
	})
}

// pingType has an example without being in the catalog.
const pingType = "svix.ping"

// PublishExample publishes the catalog's example of a type, for one webhook alone.
func (s *Events) PublishExample(ctx context.Context, caller *Caller, webhookID, eventType string) (*hook.Receipt, error) {
	webhook, err := s.options.readWebhook(ctx, caller, auth.ReadWebhooks, webhookID)
	if err != nil {
		return nil, err
	}
	// A paused webhook keeps the event for later. A disabled one would never get it.
	if webhook.Queue.Status == hook.Disabled {
		return nil, webhook.Queue.CheckEnabled()
	}
	example := NewEvent{Type: eventType, Data: []byte(`{"success":true}`), Extras: hook.Extras{OnlyTo: webhook.ID}, ShortID: true}
	if err := hook.CheckEventType("type", eventType); err != nil {
		return nil, err
	}
	if eventType != pingType {
		entry, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(eventType) })
		if err != nil {
			return nil, err
		}
		if example.Data = entry.Sample(); example.Data == nil {
			return nil, hook.Errorf(hook.CodeMalformed, "has no example in the catalog").WithField("type")
		}
	}
	return s.Publish(ctx, caller, example)
}

// Erase removes an event's data for good, even if the event has left the feed, and cancels its pending deliveries.
// The name is the event's id or its uid.
func (s *Events) Erase(ctx context.Context, caller *Caller, name string) error {
	if err := caller.requireInOrg(auth.Manage); err != nil {
		return err
	}
	if err := s.options.Store.PrepareErase(ctx, caller.Org.ID, name); err != nil {
		return err
	}
	return enact(ctx, s.options, caller, inOrg(auth.Manage), func(tx *change) error {
		id, err := s.eraseWithMessages(tx, caller.Org.ID, name)
		if err != nil {
			return err
		}
		return tx.auditOld(caller.Org.ID, "event.erase", id, nil)
	})
}

func (s *Events) prepare(ctx context.Context, caller *Caller, published *NewEvent) (event hook.Event, err error) {
	org := caller.Org
	if published.Org != nil {
		if org, err = s.auth.findOrg(ctx, caller, "org", *published.Org); err != nil {
			return event, err
		}
	} else if org == nil {
		return event, hook.Errorf(hook.CodeOrgRequired, "is required where the request has no Arauto-Org header").WithField("org")
	}
	event, err = published.Normalized()
	if event.OrgID = org.ID; event.UID != "" {
		event.ID, err = hook.MessageID(org.ID, event.UID), cmp.Or(err, hook.CheckUID("uid", event.UID))
	}
	return event, err
}

// CheckRetention refuses a publisher's wish to have a payload kept for another time than every event is.
func (s *Events) CheckRetention(field string, hours float64) error {
	if kept := s.options.Retention.Hours(); hours != kept {
		return hook.Invalid(field, "is not supported unless it is the server's retention of %.0f hours", kept)
	}
	return nil
}
