package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Publishes are weighed in bytes, with a floor for the rows that even a tiny event costs.
const (
	eventWeight = 2 << 10
	// orgShare is how much of one org's may be in the store's hands at once: about twenty events of 1 KiB, or one larger publish.
	// A strict lane moves once for each commit, so commits must stay short for the others while one org floods.
	orgShare = 64 << 10
	// classShare is how much may be there of all small publishes, and again of all that are larger than half an org's share.
	classShare = 4 << 20
	// floodWeight makes one publish a flood by itself.
	floodWeight = 1 << 20
	// maxWeight bounds all that waits. Its last quarter is kept for orgs that have nothing waiting.
	maxWeight = 128 << 20
)

// load is what a publish asks of the writer. It counts against the first of its orgs.
type load struct {
	orgIDs []int64
	weight int64
}

func loadOf(events []hook.Event) (l load) {
	for i := range events {
		if !slices.Contains(l.orgIDs, events[i].OrgID) {
			l.orgIDs = append(l.orgIDs, events[i].OrgID)
		}
		l.weight += int64(len(events[i].Data)) + eventWeight
	}
	return l
}

// gate decides which publishes go to the store now, which wait, and which are refused.
type gate struct {
	small, large *semaphore.Weighted

	mu     sync.Mutex
	weight int64
	orgs   map[int64]*orgGate
}

// orgGate lasts as long as the org has a publish in the gate.
type orgGate struct {
	share     *semaphore.Weighted
	publishes int
}

func newGate() *gate {
	return &gate{small: semaphore.NewWeighted(classShare), large: semaphore.NewWeighted(classShare), orgs: map[int64]*orgGate{}}
}

// enter waits until a publish may go to the store. It calls flooding if the org asks for more than its share.
func (g *gate) enter(ctx context.Context, l load, commitTime time.Duration, flooding func()) (leave func(), err error) {
	org := g.join(l)
	if org == nil {
		return nil, unavailable(nil)
	}
	// A share grows with the time that a commit takes, so that a slow disk does not throttle an org.
	orgCost := min(orgShare, l.weight/int64(len(l.orgIDs))/max(1, commitTime.Milliseconds()/2))
	class, classCost := g.small, min(l.weight, classShare/2)
	if l.weight > orgShare/2 {
		class = g.large
	}

	hasShare := org.share.TryAcquire(orgCost)
	if len(l.orgIDs) == 1 && (!hasShare || l.weight > floodWeight) {
		flooding()
	}
	if !hasShare {
		err = org.share.Acquire(ctx, orgCost)
	}
	if err == nil {
		if err = class.Acquire(ctx, classCost); err != nil {
			org.share.Release(orgCost)
		}
	}
	if err != nil {
		g.part(l)
		return nil, unavailable(err)
	}
	return func() {
		class.Release(classCost)
		org.share.Release(orgCost)
		g.part(l)
	}, nil
}

// join returns nil if too much is waiting.
func (g *gate) join(l load) *orgGate {
	g.mu.Lock()
	defer g.mu.Unlock()
	org := g.orgs[l.orgIDs[0]]
	if weight := g.weight + l.weight; weight > maxWeight || org != nil && weight > maxWeight*3/4 {
		return nil
	}
	if org == nil {
		org = &orgGate{share: semaphore.NewWeighted(orgShare)}
		g.orgs[l.orgIDs[0]] = org
	}
	g.weight += l.weight
	org.publishes++
	return org
}

func (g *gate) part(l load) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.weight -= l.weight
	org := g.orgs[l.orgIDs[0]]
	if org.publishes--; org.publishes == 0 {
		delete(g.orgs, l.orgIDs[0])
	}
}
