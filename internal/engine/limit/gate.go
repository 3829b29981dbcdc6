package limit

import (
	"context"
	"sync"
	"time"
)

// Publishes are weighed in bytes.
const (
	// EventWeight is added for each event, for the rows that even a tiny one costs.
	EventWeight = 2 << 10
	// orgShare limits the weight of one org's small publishes in a commit. It is about twenty events of 1 KiB.
	orgShare = 64 << 10
	// classShare limits the total weight of the small publishes in a commit. The same limit applies separately to the
	// large publishes.
	classShare = 4 << 20
	// floodWeight is the weight above which a single publish counts as a flood.
	floodWeight = 512 << 10
	// maxWaiting limits the total weight of the waiting publishes. The last quarter is reserved for orgs whose
	// waiting weight is below modestWaiting.
	maxWaiting    = 128 << 20
	modestWaiting = 1 << 20
)

// Gate decides which publishes go to the group commit now, which wait, and which are rejected.
//
// A strict lane moves once for each commit, so commits must stay short for the other orgs while one org floods.
// An org may therefore have a few small publishes in a commit, and one large publish, which cannot be split.
type Gate struct {
	small, large *Pool

	mu sync.Mutex
	// total and byOrg count the publishes that are waiting or in a commit.
	total int64
	byOrg map[int64]orgLoad
	// lastSmallAt is when a small publish last left, and lastSmallOrg is whose it was.
	lastSmallAt  time.Time
	lastSmallOrg int64
	// largeAfter is the earliest time at which the next large publish may enter.
	largeAfter time.Time
}

type orgLoad struct{ publishes, weight int64 }

// NewGate returns an empty gate.
func NewGate() *Gate {
	return &Gate{
		small: NewPool(Limits{Capacity: classShare, MaxPerOrg: orgShare}),
		large: NewPool(Limits{Capacity: classShare, MaxPerOrg: 1, Guaranteed: classShare / 2}),
		byOrg: map[int64]orgLoad{},
	}
}

// Ticket tracks one publish from [Gate.Admit] until [Ticket.Leave].
type Ticket struct {
	// IsFlood says that the org is asking for more than its share.
	IsFlood bool

	gate      *Gate
	orgID     int64
	weight    int64
	grant     Grant
	isLarge   bool
	enteredAt time.Time
}

// Admit counts a publish as waiting, or rejects it if too much is waiting. The caller must call [Ticket.Leave].
func (g *Gate) Admit(orgID, weight int64) (*Ticket, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	load := g.byOrg[orgID]
	allowed := int64(maxWaiting)
	if load.weight >= modestWaiting {
		allowed = maxWaiting * 3 / 4
	}
	if g.total+weight > allowed {
		return nil, Overloaded(nil)
	}

	load.publishes++
	load.weight += weight
	g.byOrg[orgID] = load
	g.total += weight
	isFlood := weight > floodWeight || load.publishes > 1 && load.publishes*weight > orgShare
	return &Ticket{IsFlood: isFlood, gate: g, orgID: orgID, weight: weight}, nil
}

// Enter waits until the publish may join a commit.
func (t *Ticket) Enter(ctx context.Context, commitTime time.Duration) error {
	// A share grows with the time that a commit takes, so that a slow disk does not throttle an org.
	pool := t.gate.small
	cost := max(1, t.weight/max(1, commitTime.Milliseconds()/2))
	if cost > orgShare/2 {
		t.isLarge = true
		pool = t.gate.large
		cost = min(t.weight, classShare/2)
	}

	grant, err := pool.Acquire(ctx, t.orgID, cost)
	if err != nil {
		return err
	}
	t.grant = grant
	if t.isLarge {
		time.Sleep(t.gate.untilLarge())
	}
	t.enteredAt = time.Now()
	return nil
}

func (g *Gate) untilLarge() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.largeAfter)
}

// Leave releases the publish's resources. It must be called even if the publish never entered.
func (t *Ticket) Leave() {
	defer t.grant.Release()
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if !t.enteredAt.IsZero() {
		g.paceLarge(t)
	}

	g.total -= t.weight
	load := g.byOrg[t.orgID]
	load.publishes--
	load.weight -= t.weight
	if load.publishes == 0 {
		delete(g.byOrg, t.orgID)
	} else {
		g.byOrg[t.orgID] = load
	}
}

// paceLarge delays the next large publish if another org has recently made a small one. The delay is twice the
// duration of the last large publish. The other org's lanes then get several short commits between the long ones.
func (g *Gate) paceLarge(leaving *Ticket) {
	const lately, longestRest = 250 * time.Millisecond, 100 * time.Millisecond
	now := time.Now()
	if !leaving.isLarge {
		g.lastSmallAt = now
		g.lastSmallOrg = leaving.orgID
		return
	}
	if g.lastSmallOrg != leaving.orgID && now.Sub(g.lastSmallAt) < lately {
		g.largeAfter = now.Add(min(2*now.Sub(leaving.enteredAt), longestRest))
	}
}
