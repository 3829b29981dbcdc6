package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Sources turns what comes from queues into events, and keeps the messages that cannot be, or cannot be yet.
//
// An org whose filters are slow would hold up all that is behind it in a queue. So its messages are postponed: they
// go to disk as they came, are acknowledged, and are published from there in order, in turn with those of other such orgs.
type Sources struct {
	options *Options
	events  *Events
}

// Taken is what became of some messages.
type Taken struct {
	Published, Rejected, Postponed int
	// Reason is why one was rejected.
	Reason string
}

// arrival is a message on its way to being an event.
type arrival struct {
	hook.PostponedMessage
	event   hook.Event
	refusal error
	// isPublished is false, with no refusal, for one that has to wait.
	isPublished bool
}

func (a *arrival) rejected() *hook.RejectedMessage {
	kept := a.Message
	kept.Body = kept.Body[:min(len(kept.Body), hook.MaxSourceMessageBytes)]
	return &hook.RejectedMessage{
		Source: a.Source, OrgID: a.OrgID, Message: kept, EventID: a.EventID, Size: len(a.Message.Body),
		Reason: hook.Printable(a.refusal.Error(), hook.MaxDescriptionBytes),
	}
}

func newPublisher() *Caller { return &Caller{Principal: auth.System()} }

// Ping returns nil if the database can store messages.
func (s *Sources) Ping(ctx context.Context) error { return s.options.Store.Ping(ctx) }

// Take publishes some messages, each org's in order. Once it has returned no error, each is on disk in one way or another.
func (s *Sources) Take(ctx context.Context, source string, messages []hook.SourceMessage) (Taken, error) {
	var arrivals []*arrival
	var orgIDs []int64
	for _, message := range messages {
		for _, part := range intake.Read(message) {
			event, refusal := s.prepare(ctx, newPublisher(), &part, store.NoOrg)
			if refusal != nil && !isRefusal(refusal) {
				return Taken{}, refusal
			}
			kept := hook.PostponedMessage{Source: source, OrgID: event.OrgID, Message: part.Message, EventID: part.EventID()}
			arrivals = append(arrivals, &arrival{PostponedMessage: kept, event: event, refusal: refusal})
			orgIDs = append(orgIDs, event.OrgID)
		}
	}
	behind, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]int64, error) { return tx.OrgsBehind(orgIDs) })
	if err == nil {
		err = s.publish(ctx, arrivals, behind)
	}
	taken, rejected, postponed := sortOut(arrivals)
	if err != nil || taken.Published == len(arrivals) {
		return taken, err
	}
	return taken, s.keep(ctx, func(tx *change) error { return cmp.Or(tx.Reject(rejected), tx.Postpone(postponed)) })
}

// CatchUp publishes some postponed messages of the next few orgs after one. It returns the last of these orgs, even with an error, or 0 if there is none.
// Any nodes may do so at once: each goes in order, and a message that is published again makes no second event.
func (s *Sources) CatchUp(ctx context.Context, afterOrgID int64) (taken Taken, lastOrgID int64, _ error) {
	waiting, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]*hook.PostponedMessage, error) { return tx.NextPostponed(afterOrgID) })
	if err != nil || len(waiting) == 0 {
		return taken, 0, err
	}
	arrivals, lastOrgID := make([]*arrival, len(waiting)), waiting[len(waiting)-1].OrgID
	for i, message := range waiting {
		part := intake.Read(message.Message)[0] // A batch is split before it is postponed.
		event, refusal := s.prepare(ctx, newPublisher(), &part, message.OrgID)
		if refusal != nil && !isRefusal(refusal) {
			return taken, lastOrgID, refusal
		}
		arrivals[i] = &arrival{PostponedMessage: *message, event: event, refusal: refusal}
	}
	if err := s.publish(ctx, arrivals, nil); err != nil {
		return taken, lastOrgID, err
	}
	err = s.keep(ctx, func(tx *change) (err error) {
		taken, err = settlePostponed(tx, arrivals)
		return err
	})
	return taken, lastOrgID, err
}

// settlePostponed removes the postponed messages that have been published, and moves those that were rejected.
func settlePostponed(tx *change, arrivals []*arrival) (Taken, error) {
	// If an erase job has begun since the messages were read, they must stay. The job finds their events by them.
	beingErased, err := tx.OrgsBeingErased()
	if err != nil {
		return Taken{}, err
	}
	var settled []int64
	for _, arrived := range arrivals {
		if (arrived.isPublished || arrived.refusal != nil) && !beingErased.Has(arrived.OrgID) {
			settled = append(settled, arrived.ID)
		}
	}
	removed, err := tx.SettlePostponed(settled)
	if err != nil {
		return Taken{}, err
	}
	taken, rejected, _ := sortOut(slices.DeleteFunc(slices.Clone(arrivals), func(a *arrival) bool {
		isOrgDeleted := hook.CodeOf(a.refusal) == hook.CodeNotFound // Its messages go with it.
		return isOrgDeleted || !slices.Contains(removed, a.ID)
	}))
	return taken, tx.Reject(rejected)
}

// publish settles what it can. It leaves the messages of the orgs that are behind, and of those that fall behind.
func (s *Sources) publish(ctx context.Context, arrivals []*arrival, behind []int64) error {
	pending, patience := slices.Clone(arrivals), new(ingest.TimeBudget)
	// A refusal halves the batch until the message at fault stands alone.
	for size := hook.MaxBatchEvents; ; {
		pending = slices.DeleteFunc(pending, func(a *arrival) bool { return a.isPublished || a.refusal != nil || slices.Contains(behind, a.OrgID) })
		if size = min(size, len(pending)); size == 0 {
			return nil
		}
		events := make([]hook.Event, size)
		for i := range events {
			events[i] = pending[i].event
		}
		receipts, err := s.events.ingest(ctx, ingest.Request{Events: events, TimeBudget: patience})
		switch {
		case err == nil:
			size = min(2*size, hook.MaxBatchEvents)
		case !isRefusal(err):
			return err
		case size > 1:
			size /= 2
		default:
			pending[0].refusal = err
		}
		for i, receipt := range receipts {
			pending[i].isPublished = receipt.ID != ""
		}
		// An org that has spent its time falls behind only once one of its messages is settled, or it would never catch up.
		// An org whose filters go on in the background need not wait for that, since they finish by themselves.
		for _, arrived := range pending[:len(events)] {
			isSettled := arrived.isPublished || arrived.refusal != nil
			if isSettled && patience.IsSpent(arrived.OrgID) || patience.IsStillFiltering(arrived.OrgID) {
				behind = append(behind, arrived.OrgID)
			}
		}
	}
}

func sortOut(arrivals []*arrival) (taken Taken, rejected []*hook.RejectedMessage, postponed []*hook.PostponedMessage) {
	for _, arrived := range arrivals {
		switch {
		case arrived.isPublished:
			taken.Published++
		case arrived.refusal != nil:
			rejected = append(rejected, arrived.rejected())
			taken.Rejected, taken.Reason = len(rejected), rejected[0].Reason
		default:
			postponed = append(postponed, &arrived.PostponedMessage)
			taken.Postponed++
		}
	}
	return taken, rejected, postponed
}

func (s *Sources) keep(ctx context.Context, work func(*change) error) error {
	_, err := commit(ctx, s.options, newPublisher(), inInstallation(auth.Publish), func(tx *change) (*noResult, error) {
		tx.skipAudit("keeping a message is part of publishing it")
		return &noResult{}, work(tx)
	})
	return err
}

func isRefusal(err error) bool {
	return !hook.IsTransient(err) && hook.CodeOf(err) != hook.CodeInternal
}

// prepare gives the event its OrgID even where it fails, so that a rejected message goes when its org does.
// A message that was kept stays with keptOrgID, the org that it had then, whose name may have passed to another.
func (s *Sources) prepare(ctx context.Context, caller *Caller, part *intake.Part, keptOrgID int64) (hook.Event, error) {
	published := part.Event
	if keptOrgID != store.NoOrg {
		published.Org = new(hook.OrgNameOf(keptOrgID))
	}
	if part.Err == nil {
		return s.events.prepare(ctx, caller, &published)
	}
	org, err := s.events.auth.findOrg(ctx, caller, "org", *published.Org)
	if err == nil {
		return hook.Event{OrgID: org.ID}, part.Err
	}
	if !isRefusal(err) {
		return hook.Event{}, err
	}
	return hook.Event{}, part.Err
}
