package janitor

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// clockSlack is how far a stored time may be ahead of the clock before it shows that a clock was wrong.
const clockSlack = time.Minute

// retentionPass is a walk through the events in order of ref. Old events that it has
// passed were still in use, and are looked at again only in the next pass.
type retentionPass struct {
	reachedRef int64
	// nextAt is when the next pass may start.
	nextAt time.Time
	// isBehind means that the last batch was full. The pass then continues even after nextAt, so that it reaches its
	// end however many old events are still in use.
	isBehind bool
}

// oldEvents is the result of one batch of a pass.
type oldEvents struct {
	events     []store.EventAge
	reachedRef int64
	// isFull says that the batch ended before the old events did.
	isFull bool
}

// prune deletes one batch of the events that were accepted before the horizon, with their logs.
// It keeps an event if a delivery of it is pending or has changed since the horizon.
func (j *Janitor) prune(ctx context.Context, horizon time.Time) (bool, error) {
	now := time.Now()
	if !j.pass.isBehind && !now.Before(j.pass.nextAt) {
		j.pass = retentionPass{nextAt: now.Add(min(j.Retention/2, time.Hour))}
	}
	j.pass.isBehind = false

	ages, err := engine.Read(ctx, j.DB, func(tx *store.Tx) ([]store.EventAge, error) {
		return tx.All().Events().Ages(j.pass.reachedRef)
	})
	if err != nil {
		return false, fmt.Errorf("find old events: %w", err)
	}
	old := chooseOld(ages, horizon, now)
	if old.reachedRef == 0 {
		return false, nil
	}
	if err := j.deleteUnused(ctx, old.events, horizon); err != nil {
		return false, fmt.Errorf("delete old events: %w", err)
	}
	j.pass.reachedRef = old.reachedRef
	j.pass.isBehind = old.isFull
	return true, nil
}

// chooseOld selects the expired events. It stops at the first event that is too recent, or when the batch reaches its
// size limit.
func chooseOld(ages []store.EventAge, horizon, now time.Time) oldEvents {
	var old oldEvents
	room := store.BatchBytes
	for _, age := range ages {
		// An event with a timestamp in the future must not block the later events. It expires by its ClockAt, if that
		// is set. Once its AcceptedAt is in the past, either clock may have been the wrong one, so the later time,
		// AcceptedAt, is used.
		isAhead := age.AcceptedAt.After(now.Add(clockSlack))
		isOld := age.AcceptedAt.Before(horizon) || isAhead && !age.ClockAt.IsZero() && age.ClockAt.Before(horizon)
		if !isOld && !isAhead {
			return old
		}
		old.reachedRef = age.Ref
		if isOld {
			old.events = append(old.events, age)
		}
		room -= age.DataBytes + (1+age.LogRows)*store.RowBytes
		if room <= 0 {
			break
		}
	}
	old.isFull = room <= 0 || len(old.events) == store.BatchRows
	return old
}

func (j *Janitor) deleteUnused(ctx context.Context, events []store.EventAge, horizon time.Time) error {
	if len(events) == 0 {
		return nil
	}
	var orgIDs []int64
	for _, event := range events {
		orgIDs = append(orgIDs, event.OrgID)
		if err := j.shortenLongLog(ctx, event, horizon); err != nil {
			return err
		}
	}

	// Writes wait for a scrub, so retention does not ask for one each time.
	defer j.DB.ScrubWithin(time.Hour)
	return j.DB.Sweep(ctx, func(tx *store.Tx) error {
		if err := tx.Locks().Orgs(orgIDs); err != nil {
			return err
		}
		unused, err := tx.All().Events().Unused(events, horizon)
		if err != nil {
			return err
		}
		return tx.All().Events().Prune(unused)
	})
}

// shortenLongLog clears the responses of an unused event that has very many attempts. This keeps the transaction that
// deletes the event short.
func (j *Janitor) shortenLongLog(ctx context.Context, event store.EventAge, horizon time.Time) error {
	if event.LogRows*store.RowBytes <= store.BatchBytes {
		return nil
	}
	unused, err := engine.Read(ctx, j.DB, func(tx *store.Tx) ([]store.EventAge, error) {
		return tx.For(event.OrgID).Events().Unused([]store.EventAge{event}, horizon)
	})
	if err != nil || len(unused) == 0 {
		return err
	}
	err = job.ClearResponses(ctx, j.DB, event.OrgID, event.Ref)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil // The org has been deleted.
	}
	return err
}
