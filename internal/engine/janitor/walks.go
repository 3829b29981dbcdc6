package janitor

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Each org has its own retention, so the janitor walks through each org's feed separately, from the oldest event to
// the first that has not expired. It never reads further, so a long retention costs nothing and delays no other org.

const (
	// longestPass is the longest time before the orgs are listed again, and before a walk starts again.
	longestPass = time.Hour
	// orgsInListing is how many orgs are listed in one read.
	orgsInListing = 500
	// orgsInBatch is how many orgs share one batch of deletions.
	orgsInBatch = 50
)

// passTime returns how often to look for the events that have expired under the given retention.
func passTime(retention time.Duration) time.Duration { return min(retention/2, longestPass) }

// orgWalk is the janitor's position in one org's feed.
type orgWalk struct {
	orgID     int64
	retention time.Duration
	// reached is the position of the last event that the walk has passed. Any earlier event that is still stored was
	// in use, and is looked at again only when the walk restarts.
	reached   time.Time
	startedAt time.Time
	// dueAt is when the event after reached expires.
	dueAt time.Time
	// isQueued is set while the walk has expired events ahead. A queued walk does not restart, so that it reaches its
	// end however many old events are still in use.
	isQueued bool
}

// orgWalks has a walk for each org whose oldest event has expired or will soon expire.
type orgWalks struct {
	byOrg map[int64]*orgWalk
	// queue has the walks that wait for their turn in a batch.
	queue []*orgWalk
	// queuedAt is the time of the last round that has queued the due walks.
	queuedAt time.Time

	// listedAt is when the last listing of all orgs began.
	listedAt time.Time
	// listedThrough is the last org that the current listing has read. It is 0 between listings.
	listedThrough int64
}

// orgStart is an org with its oldest event, which is nil if the org has no events.
type orgStart struct {
	store.OrgRetention
	oldest *store.FeedEntry
}

// listOrgs reads one page of orgs, if a listing is due or in progress, and updates their walks.
// It reports whether more pages follow.
func (j *Janitor) listOrgs(ctx context.Context, now time.Time) (bool, error) {
	walks := &j.walks
	if walks.listedThrough == 0 && now.Sub(walks.listedAt).Abs() < passTime(j.shortestRetention()) {
		return false, nil
	}
	orgs, err := engine.Read(ctx, j.DB, func(tx *store.Tx) ([]orgStart, error) {
		return readOrgStarts(tx, walks.listedThrough)
	})
	if err != nil {
		return false, fmt.Errorf("list the orgs' oldest events: %w", err)
	}

	for _, org := range orgs {
		walks.update(org, j.retentionOf(org.OrgRetention), now)
	}
	if walks.listedThrough == 0 {
		walks.listedAt = now
	}
	if len(orgs) < orgsInListing {
		walks.listedThrough = 0
		return false, nil
	}
	walks.listedThrough = orgs[len(orgs)-1].OrgID
	return true, nil
}

func readOrgStarts(tx *store.Tx, afterOrgID int64) ([]orgStart, error) {
	retentions, err := tx.Orgs().RetentionsAfter(afterOrgID, orgsInListing)
	if err != nil {
		return nil, err
	}
	fromStart := make(map[int64]time.Time, len(retentions))
	for _, org := range retentions {
		fromStart[org.OrgID] = time.Time{}
	}
	feeds, err := tx.All().Events().EntriesAfter(fromStart, 1)
	if err != nil {
		return nil, err
	}

	orgs := make([]orgStart, len(retentions))
	for i, org := range retentions {
		orgs[i].OrgRetention = org
		if entries := feeds[org.OrgID]; len(entries) > 0 {
			orgs[i].oldest = &entries[0]
		}
	}
	return orgs, nil
}

// update gives an org a walk if one of its events may expire before the next listing, and removes its walk otherwise.
func (w *orgWalks) update(org orgStart, retention time.Duration, now time.Time) {
	mayExpire := false
	if org.oldest != nil {
		position := org.oldest.Position()
		mayExpire = position.Add(retention).Before(now.Add(longestPass)) || isAhead(position, now)
	}
	if !mayExpire {
		delete(w.byOrg, org.OrgID)
		return
	}
	if walk := w.byOrg[org.OrgID]; walk != nil && walk.retention == retention {
		return
	}

	if w.byOrg == nil {
		w.byOrg = map[int64]*orgWalk{}
	}
	walk := &orgWalk{orgID: org.OrgID, retention: retention, startedAt: now}
	w.byOrg[org.OrgID] = walk
	w.enqueue(walk)
}

func (w *orgWalks) enqueue(walk *orgWalk) {
	walk.isQueued = true
	w.queue = append(w.queue, walk)
}

// queueDue queues the walks whose next event has expired, and those that must restart. It does so once in a round.
func (w *orgWalks) queueDue(now time.Time) {
	if w.queuedAt.Equal(now) {
		return
	}
	w.queuedAt = now
	for _, walk := range w.byOrg {
		switch {
		case walk.isQueued:
		case now.Sub(walk.startedAt).Abs() >= passTime(walk.retention):
			walk.reached = time.Time{}
			walk.startedAt = now
			w.enqueue(walk)
		case now.After(walk.dueAt):
			w.enqueue(walk)
		}
	}
}

// takeBatch takes the first few walks from the queue. It drops any walk that a listing has removed or replaced.
func (w *orgWalks) takeBatch() []*orgWalk {
	var batch []*orgWalk
	for len(w.queue) > 0 && len(batch) < orgsInBatch {
		walk := w.queue[0]
		w.queue = w.queue[1:]
		walk.isQueued = false
		if w.byOrg[walk.orgID] == walk {
			batch = append(batch, walk)
		}
	}
	return batch
}

// advance moves each walk of a batch past the events that have been dealt with, and queues the unfinished walks again.
// The walks that got no room in the batch go first, so that an org with large events cannot keep the others waiting.
func (w *orgWalks) advance(steps []walkStep) {
	var moved []*orgWalk
	for _, step := range steps {
		walk := step.walk
		hasMoved := !step.reached.Equal(walk.reached)
		walk.reached = step.reached
		walk.dueAt = step.dueAt
		switch {
		case step.hasMore && hasMoved:
			moved = append(moved, walk)
		case step.hasMore:
			w.enqueue(walk)
		case walk.reached.IsZero() && step.isAtEnd:
			delete(w.byOrg, walk.orgID) // The org has no events, and may have been deleted.
		}
	}
	for _, walk := range moved {
		w.enqueue(walk)
	}
}
