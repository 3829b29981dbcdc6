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
	memory        *memory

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
	stored    hook.Queue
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
	if err := g.memory.check(tx); err != nil {
		return err
	}
	// The cached subscriptions are nearly always right, so what they call for is read along with the locks.
	err := tx.session.pipeline(func() error {
		g.counters = g.memory.counters
		unknown := slices.DeleteFunc(orgIDs, func(orgID int64) bool { return g.counters[orgID] != nil })
		return cmp.Or(tx.lockCounters(unknown, g.counters), g.readFences(), g.readQueues())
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
	var unknown []int64
	for _, ref := range distinct(refs) {
		if queue := g.memory.queues[ref]; queue != nil {
			g.open(queue)
		} else {
			unknown = append(unknown, ref)
		}
	}
	err := g.tx.queryEach(readQueuesSQL, each(unknown), func(rows cursor) error {
		queue := new(hook.Queue)
		err := rows.Scan(queues.fields(queue)...)
		g.open(queue)
		return err
	})
	return cmp.Or(err, g.tx.drawIDs(ids-len(g.ids), &g.ids))
}

func (g *group) open(queue *hook.Queue) {
	g.memory.queues[queue.WebhookRef], g.queues[queue.WebhookRef] = queue, &openQueue{Queue: queue, stored: *queue}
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
	var changed, moved []*hook.Queue
	for _, ref := range slices.Sorted(maps.Keys(g.queues)) {
		queue := g.queues[ref]
		if withoutTraffic(*queue.Queue) != withoutTraffic(queue.stored) {
			changed = append(changed, queue.Queue)
		} else if *queue.Queue != queue.stored {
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
