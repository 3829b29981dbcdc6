package ingest

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Publishes are weighed in bytes, with a floor for the rows that even a tiny event costs.
const (
	eventWeight = 2 << 10
	// orgShare is how much of one org's may be in the store's hands at once: about twenty events of 1 KiB, and one larger publish.
	// A strict lane moves once for each commit, so commits must stay short for the others while one org floods.
	orgShare = 64 << 10
	// classShare is how much may be there of all small publishes, and again of all that are larger than half an org's share.
	classShare = 4 << 20
	// floodWeight makes one publish a flood by itself.
	floodWeight = 512 << 10
	// maxWeight bounds all that waits. Its last quarter is kept for orgs that have less than modestWeight waiting.
	maxWeight, modestWeight = 128 << 20, 1 << 20
)

// load is what a publish asks of the committer. It counts against the first of its orgs.
type load struct {
	orgIDs []int64
	weight int64
}

func loadOf(events []hook.Event) (l load) {
	for i := range events {
		if !slices.Contains(l.orgIDs, events[i].OrgID) {
			l.orgIDs = append(l.orgIDs, events[i].OrgID)
		}
		l.weight += int64(events[i].Size()) + eventWeight
	}
	return l
}

// gate decides which publishes go to the store now, which wait, and which are refused.
type gate struct {
	small, large *limit.Pool

	mu     sync.Mutex
	weight int64
	// publishes counts, by org, those that wait or are in the store.
	publishes map[int64]int
	weights   map[int64]int64 // theirs
	// smallAt is when an org last had a small publish in the store, and smallOrg which. No large one goes in before largeAfter.
	smallAt, largeAfter time.Time
	smallOrg            int64
}

func newGate() *gate {
	return &gate{
		small:     limit.NewPool(limit.Limits{Capacity: classShare, MaxPerOrg: orgShare}),
		large:     limit.NewPool(limit.Limits{Capacity: classShare, MaxPerOrg: 1, Guaranteed: classShare / 2}),
		publishes: map[int64]int{}, weights: map[int64]int64{},
	}
}

// enter waits until a publish may go to the store. It calls flooding if the org asks for more than its share.
func (g *gate) enter(ctx context.Context, l load, commitTime time.Duration, flooding func()) (leave func(), err error) {
	orgID := l.orgIDs[0]
	publishes, admitted := g.count(orgID, l.weight)
	if !admitted {
		return nil, limit.Overloaded(nil)
	}
	if len(l.orgIDs) == 1 && (publishes > 1 && int64(publishes)*l.weight > orgShare || l.weight > floodWeight) {
		flooding()
	}
	// A share grows with the time that a commit takes, so that a slow disk does not throttle an org.
	pool, cost := g.small, max(1, l.weight/max(1, commitTime.Milliseconds()/2))
	if cost > orgShare/2 {
		pool, cost = g.large, min(l.weight, classShare/2)
	}
	grant, err := pool.Acquire(ctx, orgID, cost)
	if pool == g.large {
		time.Sleep(g.untilLarge())
	}
	enteredAt := time.Now()
	leave = func() {
		g.pace(orgID, pool == g.large, time.Since(enteredAt))
		grant.Release()
		g.count(orgID, -l.weight)
	}
	if err != nil {
		leave()
	}
	return leave, err
}

// pace has large publishes, which cannot be split, rest for twice as long as they took while another org
// is publishing small ones. Its lanes then get several short commits between the long ones.
func (g *gate) pace(orgID int64, isLarge bool, took time.Duration) {
	const lately, longestRest = 250 * time.Millisecond, 100 * time.Millisecond
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := time.Now(); !isLarge {
		g.smallAt, g.smallOrg = now, orgID
	} else if g.smallOrg != orgID && now.Sub(g.smallAt) < lately {
		g.largeAfter = now.Add(min(2*took, longestRest))
	}
}

func (g *gate) untilLarge() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.largeAfter)
}

// count adds a publish, unless too much is waiting. A negative weight takes one away.
func (g *gate) count(orgID, weight int64) (publishes int, admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if total := g.weight + weight; weight > 0 && (total > maxWeight || g.weights[orgID] >= modestWeight && total > maxWeight*3/4) {
		return 0, false
	}
	g.weight, g.weights[orgID] = g.weight+weight, g.weights[orgID]+weight
	if g.publishes[orgID] += cmp.Compare(weight, 0); g.publishes[orgID] == 0 {
		delete(g.publishes, orgID)
		delete(g.weights, orgID)
	}
	return g.publishes[orgID], true
}
