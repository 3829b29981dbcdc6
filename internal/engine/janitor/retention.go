package janitor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// clockSlack is how far a stored time may be ahead of the clock before it shows that a clock was wrong.
const clockSlack = time.Minute

func isAhead(stored, now time.Time) bool { return stored.After(now.Add(clockSlack)) }

// ageStart returns the time from which an event's age is counted. While the event's position is in the future, that is
// its ClockAt, if it has one. Once the position is in the past, either clock may have been the wrong one, so the later
// time, AcceptedAt, is used.
func ageStart(event store.EventAge, now time.Time) time.Time {
	if isAhead(event.AcceptedAt, now) && !event.ClockAt.IsZero() {
		return event.ClockAt
	}
	return event.AcceptedAt
}

// deletionCost estimates the bytes that deleting or erasing an event overwrites.
func deletionCost(event store.EventAge) int {
	return event.DataBytes + (1+event.LogRows)*store.RowBytes
}

// retentionOf returns an org's own retention, or else the server's.
func (j *Janitor) retentionOf(org store.OrgRetention) time.Duration {
	if org.Retention > 0 {
		return org.Retention
	}
	return j.Retention
}

// shortestRetention returns the shortest retention that any org has.
func (j *Janitor) shortestRetention() time.Duration {
	if j.shortestOwnRetention > 0 {
		return min(j.Retention, j.shortestOwnRetention)
	}
	return j.Retention
}

func (j *Janitor) readShortestOwnRetention(ctx context.Context) error {
	shortest, err := engine.Read(ctx, j.DB, func(tx *store.Tx) (time.Duration, error) {
		return tx.Orgs().ShortestRetention()
	})
	if err != nil {
		return fmt.Errorf("read the orgs' retentions: %w", err)
	}
	j.shortestOwnRetention = shortest
	return nil
}

// prune deletes one batch of the events that are older than their org's retention, with their logs.
// It keeps an event if a delivery of it is pending or has changed within the retention.
func (j *Janitor) prune(ctx context.Context, now time.Time) (bool, error) {
	hasMoreOrgs, err := j.listOrgs(ctx, now)
	if err != nil {
		return false, err
	}
	j.walks.queueDue(now)
	batch := j.walks.takeBatch()
	if len(batch) == 0 {
		return hasMoreOrgs, nil
	}

	steps, err := engine.Read(ctx, j.DB, func(tx *store.Tx) ([]walkStep, error) { return planSteps(tx, batch, now) })
	if err != nil {
		return false, fmt.Errorf("find old events: %w", err)
	}
	if err := j.deleteUnused(ctx, steps, now); err != nil {
		return false, fmt.Errorf("delete old events: %w", err)
	}
	j.walks.advance(steps)
	return hasMoreOrgs || len(j.walks.queue) > 0, nil
}

// walkStep is one org's part of a batch.
type walkStep struct {
	walk    *orgWalk
	expired []store.EventAge
	// reached and dueAt are the walk's new values.
	reached, dueAt time.Time
	// hasMore says that the step ended before the expired events did.
	hasMore bool
	// isAtEnd says that the org has no later event.
	isAtEnd bool
}

// planSteps reads the next events of each walk, and selects as many expired events as fit in a batch.
func planSteps(tx *store.Tx, walks []*orgWalk, now time.Time) ([]walkStep, error) {
	starts := make(map[int64]time.Time, len(walks))
	for _, walk := range walks {
		starts[walk.orgID] = walk.reached
	}
	count := store.BatchRows / len(walks)
	feeds, err := tx.All().Events().EntriesAfter(starts, count)
	if err != nil {
		return nil, err
	}
	var refs []int64
	for _, entries := range feeds {
		refs = append(refs, store.RefsOf(entries)...)
	}
	ages, err := tx.All().Events().Ages(refs)
	if err != nil {
		return nil, err
	}
	agesByOrg := map[int64][]store.EventAge{}
	for _, age := range ages {
		agesByOrg[age.OrgID] = append(agesByOrg[age.OrgID], age)
	}

	steps := make([]walkStep, len(walks))
	room := store.BatchBytes
	for i, walk := range walks {
		next := agesByOrg[walk.orgID]
		steps[i] = planStep(walk, next, len(next) < count, room, now)
		for _, event := range steps[i].expired {
			room -= deletionCost(event)
		}
	}
	return steps, nil
}

// planStep selects the expired events among an org's next events. It stops at the first event that is too recent, or
// when the batch has no room left. areLast says that the org has no events after the given ones.
func planStep(walk *orgWalk, next []store.EventAge, areLast bool, room int, now time.Time) walkStep {
	step := walkStep{walk: walk, reached: walk.reached}
	for _, event := range next {
		if room <= 0 {
			step.hasMore = true
			return step
		}
		start := ageStart(event, now)
		expiresAt := start.Add(walk.retention)
		switch {
		case expiresAt.Before(now):
			step.expired = append(step.expired, event)
			room -= deletionCost(event)
		case isAhead(start, now):
			// The event was accepted under a clock that ran ahead. It must not keep the later events from expiring.
		default:
			step.dueAt = expiresAt
			return step
		}
		step.reached = event.AcceptedAt
	}

	step.isAtEnd = areLast
	step.hasMore = !areLast
	step.dueAt = now.Add(walk.retention)
	return step
}

func (j *Janitor) deleteUnused(ctx context.Context, steps []walkStep, now time.Time) error {
	expiredByOrg := map[int64][]store.EventAge{}
	var orgIDs []int64
	for _, step := range steps {
		if len(step.expired) == 0 {
			continue
		}
		orgIDs = append(orgIDs, step.walk.orgID)
		expiredByOrg[step.walk.orgID] = step.expired
		for _, event := range step.expired {
			if !hasLongLog(event) {
				continue
			}
			err := j.shortenLongLog(ctx, event, func(tx *store.Tx) (bool, error) {
				deletable, err := j.deletable(tx, map[int64][]store.EventAge{event.OrgID: {event}}, now)
				return len(deletable) > 0, err
			})
			if err != nil {
				return err
			}
		}
	}
	if len(orgIDs) == 0 {
		return nil
	}

	// Writes wait for a scrub, so retention does not ask for one each time.
	defer j.DB.ScrubWithin(time.Hour)
	var deleted int
	err := j.DB.Sweep(ctx, func(tx *store.Tx) error {
		if err := tx.Locks().Orgs(orgIDs); err != nil {
			return err
		}
		events, err := j.deletable(tx, expiredByOrg, now)
		if err != nil {
			return err
		}
		deleted = len(events)
		return tx.All().Events().Prune(events)
	})
	if err != nil {
		return err
	}
	j.Metrics.EventsExpired(deleted)
	return nil
}

// deletable returns the given events that have expired and are not in use. It reads the orgs' retentions again,
// because the operator may have made one longer since the walk began.
func (j *Janitor) deletable(tx *store.Tx, byOrg map[int64][]store.EventAge, now time.Time) ([]store.EventAge, error) {
	orgs, err := tx.Orgs().Retentions(slices.Collect(maps.Keys(byOrg)))
	if err != nil {
		return nil, err
	}
	byRetention := map[time.Duration][]store.EventAge{}
	for _, org := range orgs {
		retention := j.retentionOf(org)
		for _, event := range byOrg[org.OrgID] {
			if ageStart(event, now).Add(retention).Before(now) {
				byRetention[retention] = append(byRetention[retention], event)
			}
		}
	}

	var deletable []store.EventAge
	for retention, events := range byRetention {
		unused, err := tx.All().Events().Unused(events, now.Add(-retention))
		if err != nil {
			return nil, err
		}
		deletable = append(deletable, unused...)
	}
	return deletable, nil
}

// hasLongLog reports whether an event has too many attempts for one short transaction.
func hasLongLog(event store.EventAge) bool { return event.LogRows*store.RowBytes > store.BatchBytes }

// shortenLongLog clears an event's responses in several transactions, if mustGo reports that the event is about to be
// deleted or erased. This keeps the transaction that deletes or erases the event short.
func (j *Janitor) shortenLongLog(ctx context.Context, event store.EventAge, mustGo func(*store.Tx) (bool, error)) error {
	isGoing, err := engine.Read(ctx, j.DB, mustGo)
	if err != nil || !isGoing {
		return err
	}
	err = job.ClearResponses(ctx, j.DB, event.OrgID, event.Ref)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil // The org has been deleted.
	}
	return err
}
