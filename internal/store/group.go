package store

import (
	"cmp"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// group is the outcomes and publishes of one commit. It reads what they need in
// a few statements, works in memory, and writes each row once.
type group struct {
	recordings  []*recording
	publishings []*publishing
	committer   *committer

	tx            *Tx
	locked        bool
	counters      map[int64]*orgCounter
	subscriptions map[int64]*Subscriptions
	queues        map[int64]*openQueue
	fences        []Fence
	ids           []int64
	// named and answers are what the publishes may repeat: events by their ids, and answers by idempotency key.
	named   map[eventKey]*eventRow
	answers *answerSet
	// closed are the tallies of hours that have ended.
	closed []closedTally
	// lanes may have a new head.
	lanes laneSet
	// deliveredAfterCancel counts, by job, the deliveries that the job cancelled too late.
	deliveredAfterCancel map[int64]int64
}

// openQueue is a queue that the group has read, and what the group did to it.
type openQueue struct {
	*hook.Queue
	stored    hook.Queue
	fresh     []Task
	unblocked bool
}

func (g *group) write(tx *Tx) error {
	if err := g.committer.rows.check(tx); err != nil {
		return err
	}
	g.tx, g.counters, g.lanes = tx, g.committer.rows.counters, laneSet{}
	g.queues, g.subscriptions = map[int64]*openQueue{}, map[int64]*Subscriptions{}
	var orgIDs []int64
	for _, recording := range g.recordings {
		orgIDs = append(orgIDs, recording.Deliveries[0].OrgID)
	}
	for _, publishing := range g.publishings {
		for _, event := range publishing.events {
			g.subscriptions[event.OrgID], _ = g.committer.subscriptions.Get(event.OrgID)
		}
		if publishing.Claim != nil && publishing.Claim.OrgID != NoOrg { // whose lock guards the org's keys
			orgIDs = append(orgIDs, publishing.Claim.OrgID)
		}
	}
	orgIDs = slices.AppendSeq(orgIDs, maps.Keys(g.subscriptions))

	// The cached subscriptions are nearly always right, so what they call for is read along with the locks.
	err := tx.pipeline(func() error {
		unknown := slices.DeleteFunc(orgIDs, func(orgID int64) bool { return g.counters[orgID] != nil })
		return cmp.Or(tx.lockCounters(unknown, g.counters), g.readFences(), g.readQueues(), g.readPrecedents())
	})
	if err != nil {
		return err
	}
	g.locked = true
	for _, step := range []func() error{
		g.answers.read,         // the first answers under the idempotency keys that were used before
		g.refreshSubscriptions, // for the orgs whose webhooks have changed
		g.record,               // the outcomes, in record.go
		g.correctCancelJobs,
		g.publish, // the events and their deliveries, in publish.go
		g.markNewHeads,
		g.writeQueues,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) refreshSubscriptions() error {
	var stale []int64
	for orgID, cached := range g.subscriptions {
		if counter := g.counters[orgID]; counter.isLive() && (cached == nil || cached.Revision != counter.webhooksRevision) {
			stale = append(stale, orgID)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	current, err := g.tx.shortSubscriptions(stale)
	if err != nil {
		return err
	}
	for orgID, subscriptions := range current {
		g.subscriptions[orgID] = subscriptions
		g.committer.subscriptions.Add(orgID, subscriptions)
	}
	return g.tx.pipeline(g.readQueues)
}

// readQueues reads the queues, and draws the ids, that the group may need and does not yet have.
func (g *group) readQueues() error {
	var refs []int64
	for _, recording := range g.recordings {
		refs = append(refs, recording.Deliveries[0].WebhookRef)
	}
	ids := 0
	for _, publishing := range g.publishings {
		owed := 0
		for _, event := range publishing.events {
			for _, subscription := range g.subscriptions[event.OrgID].To(event.Type) {
				refs, owed = append(refs, subscription.webhookRef), owed+1
			}
		}
		ids += max(len(publishing.events), min(owed, hook.MaxBatchDeliveries))
	}
	var unknown []int64
	for _, ref := range distinct(refs) {
		if queue := g.committer.rows.queues[ref]; queue != nil {
			g.open(queue)
		} else {
			unknown = append(unknown, ref)
		}
	}
	err := g.tx.bulk(selectQueues, each(unknown), func(rows cursor) error {
		queue := new(hook.Queue)
		err := rows.Scan(queues.fields(queue)...)
		g.open(queue)
		return err
	})
	return cmp.Or(err, g.tx.drawIDs(ids-len(g.ids), &g.ids))
}

var selectQueues = bulk{
	sqlite:   queues.selectSQL + "WHERE webhook_ref = ?",
	postgres: queues.selectSQL + "WHERE webhook_ref = ANY($1)",
}

func (g *group) open(queue *hook.Queue) {
	g.committer.rows.queues[queue.WebhookRef], g.queues[queue.WebhookRef] = queue, &openQueue{Queue: queue, stored: *queue}
}

// markNewHeads marks the head of each lane that a delivery has joined or left.
func (g *group) markNewHeads() error {
	return g.tx.markHeads(g.lanes, func(webhookRef, id int64) {
		queue := g.queues[webhookRef]
		queue.Wake()
		if at, isFresh := slices.BinarySearchFunc(queue.fresh, id, func(task Task, id int64) int { return int(task.Delivery.ID - id) }); isFresh {
			queue.fresh[at].Delivery.LeadsLane = true
		} else {
			queue.unblocked = true
		}
	})
}

func (g *group) writeQueues() error {
	var changed, moved []*hook.Queue
	for _, ref := range slices.Sorted(maps.Keys(g.queues)) {
		queue := g.queues[ref]
		hasMoved := queue.Traffic != queue.stored.Traffic
		if queue.stored.Traffic = queue.Traffic; *queue.Queue != queue.stored {
			changed = append(changed, queue.Queue)
		} else if hasMoved {
			moved = append(moved, queue.Queue)
		}
		if len(queue.fresh) > 0 || queue.unblocked {
			change := changeOf(queue.Queue)
			change.Fresh, change.Unblocked = queue.fresh, queue.unblocked
			g.tx.commit.Queues = append(g.tx.commit.Queues, change)
		}
	}
	return cmp.Or(queues.update(g.tx, changed...), queueTraffic.update(g.tx, moved...), g.tx.keepTallies(g.closed))
}
