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
	recordings    []*recording
	publishings   []*publishing
	subscriptions subscriptionCache

	tx       *Tx
	locked   bool
	counters map[int64]*orgCounter
	queues   map[int64]*openQueue
	fences   []Fence
	ids      []int64
	closed   []closedTally
	// lanes may have a new head.
	lanes laneSet
}

// openQueue is a queue that the group has read, and what the group did to it.
type openQueue struct {
	*hook.Queue
	changed   bool
	fresh     []Job
	unblocked bool
}

func (g *group) write(tx *Tx) error {
	g.tx, g.lanes, g.queues = tx, laneSet{}, map[int64]*openQueue{}
	var orgIDs []int64
	for _, recording := range g.recordings {
		orgIDs = append(orgIDs, recording.Delivery.OrgID)
	}
	for _, publishing := range g.publishings {
		orgIDs = append(orgIDs, publishing.orgIDs...)
	}
	// The cached subscriptions are nearly always right, so what they call for is read along with the locks.
	err := tx.session.pipeline(func() (err error) {
		g.counters, err = tx.lockOrgs(orgIDs)
		return cmp.Or(err, g.readFences(), g.readQueues())
	})
	if err != nil {
		return err
	}
	g.locked = true
	for _, step := range []func() error{g.refreshSubscriptions, g.record, g.publish, g.promote, g.writeQueues} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) refreshSubscriptions() error {
	var live []*orgCounter
	for _, publishing := range g.publishings {
		for _, orgID := range publishing.orgIDs {
			if counter := g.counters[orgID]; counter.isLive() {
				live = append(live, counter)
			}
		}
	}
	if changed, err := g.subscriptions.refresh(g.tx, live); !changed || err != nil {
		return err
	}
	return g.readQueues()
}

// readQueues reads the queues, and draws the ids, that the group may need and does not yet have.
func (g *group) readQueues() error {
	var refs []int64
	for _, recording := range g.recordings {
		refs = append(refs, recording.Delivery.WebhookRef)
	}
	ids := 0
	for _, publishing := range g.publishings {
		owed := 0
		for i := range publishing.Events {
			for _, subscription := range g.subscriptions.byOrg[publishing.Events[i].OrgID].to(publishing.Events[i].Type) {
				refs, owed = append(refs, subscription.webhookRef), owed+1
			}
		}
		ids += max(len(publishing.Events), min(owed, hook.MaxBatchDeliveries))
	}
	refs = slices.DeleteFunc(distinct(refs), func(ref int64) bool { return g.queues[ref] != nil })
	err := g.tx.queryEach(readQueuesSQL, each(refs), func(rows cursor) error {
		queue := new(hook.Queue)
		err := rows.Scan(queues.fields(queue)...)
		g.queues[queue.WebhookRef] = &openQueue{Queue: queue}
		return err
	})
	return cmp.Or(err, g.tx.drawIDs(ids-len(g.ids), &g.ids))
}

var readQueuesSQL = queues.selectSQL + "/*, each*/ WHERE webhook_ref = $1"

func (g *group) promote() error {
	return g.tx.leadLanes(g.lanes, func(webhookRef, id int64) {
		queue := g.queues[webhookRef]
		queue.Wake()
		if at, isFresh := slices.BinarySearchFunc(queue.fresh, id, func(job Job, id int64) int { return int(job.Delivery.ID - id) }); isFresh {
			queue.fresh[at].Delivery.LeadsLane = true
		} else {
			queue.unblocked = true
		}
	})
}

func (g *group) writeQueues() error {
	changed := make([]*hook.Queue, 0, len(g.queues))
	for _, ref := range slices.Sorted(maps.Keys(g.queues)) {
		queue := g.queues[ref]
		if queue.changed {
			changed = append(changed, queue.Queue)
		}
		if len(queue.fresh) > 0 || queue.unblocked {
			change := changeOf(queue.Queue)
			change.Fresh, change.Unblocked = queue.fresh, queue.unblocked
			g.tx.commit.Queues = append(g.tx.commit.Queues, change)
		}
	}
	return cmp.Or(queues.update(g.tx, changed...), g.tx.keepTallies(g.closed))
}
