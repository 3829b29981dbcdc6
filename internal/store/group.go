package store

import (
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

func (g *group) write(tx *Tx) (err error) {
	g.tx, g.lanes = tx, laneSet{}
	var orgIDs []int64
	for _, recording := range g.recordings {
		orgIDs = append(orgIDs, recording.Delivery.OrgID)
	}
	for _, publishing := range g.publishings {
		orgIDs = append(orgIDs, publishing.orgIDs...)
	}
	if g.counters, err = tx.lockOrgs(orgIDs); err != nil {
		return err
	}
	g.locked = true
	for _, step := range []func() error{g.readQueues, g.record, g.publish, g.promote, g.writeQueues} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) readQueues() error {
	var refs, publishedIn []int64
	for _, recording := range g.recordings {
		refs = append(refs, recording.Delivery.WebhookRef)
	}
	for _, publishing := range g.publishings {
		publishedIn = append(publishedIn, publishing.orgIDs...)
	}
	var live []*orgCounter
	for _, orgID := range distinct(publishedIn) {
		if counter := g.counters[orgID]; counter.isLive() {
			live = append(live, counter)
		}
	}
	if err := g.subscriptions.refresh(g.tx, live); err != nil {
		return err
	}
	for _, publishing := range g.publishings {
		for i := range publishing.Events {
			if event := &publishing.Events[i]; g.counters[event.OrgID].isLive() {
				for _, subscription := range g.subscriptions[event.OrgID].to(event.Type) {
					refs = append(refs, subscription.webhookRef)
				}
			}
		}
	}

	found, err := queues.findEach(g.tx, "/*, each*/ WHERE webhook_ref = $1", each(distinct(refs)))
	g.queues = make(map[int64]*openQueue, len(found))
	for _, queue := range found {
		g.queues[queue.WebhookRef] = &openQueue{Queue: queue}
	}
	return err
}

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
	return queues.update(g.tx, changed...)
}
