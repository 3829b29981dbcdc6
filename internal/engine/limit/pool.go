package limit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Limits configure a pool.
type Limits struct {
	Capacity int64
	// Headroom reserves capacity for other orgs. A request is granted only if the free capacity afterwards is at
	// least Headroom times the org's usage.
	Headroom int64
	// MaxPerOrg limits one org's usage. Zero means no limit.
	MaxPerOrg int64
	// Guaranteed is the weight that an org with no grants may take if the capacity is free, regardless of Headroom
	// and MaxPerOrg.
	Guaranteed int64
}

// Pool is a weighted semaphore that is shared fairly between orgs. Waiting orgs are served in round-robin order, and
// a request that does not fit blocks no other org. Each org's requests are served in order, with the urgent ones
// first.
type Pool struct {
	limits Limits

	mu        sync.Mutex
	used      int64
	usedByOrg map[int64]int64
	// rotation has the queue of each org that waits. The org that has waited longest for its turn is first.
	rotation   []*queue
	queueByOrg map[int64]*queue
}

type queue struct {
	orgID    int64
	requests []*request
}

type request struct {
	weight int64
	// isUrgent is set for all but an org's own HTTP requests. Other orgs may be waiting
	// for such work, as in a broadcast or in a batch that names several orgs.
	isUrgent bool
	granted  chan struct{}
}

// NewPool returns a pool of which nothing is taken.
func NewPool(limits Limits) *Pool {
	limits.MaxPerOrg = cmp.Or(limits.MaxPerOrg, math.MaxInt64)
	return &Pool{limits: limits, usedByOrg: map[int64]int64{}, queueByOrg: map[int64]*queue{}}
}

// OneEach returns a pool of count units, of which each org may use one at a time.
func OneEach(count int) *Pool {
	return NewPool(Limits{Capacity: int64(count), MaxPerOrg: 1, Guaranteed: 1})
}

// TryAcquire takes the given weight without waiting, and reports whether it succeeded. The weight must be at least 1.
func (p *Pool) TryAcquire(orgID, weight int64) (Grant, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queueByOrg[orgID] != nil || !p.take(orgID, weight) {
		return Grant{}, false
	}
	return Grant{p, orgID, weight}, true
}

// Acquire waits until it can take the given weight, which must be at least 1. If ctx ends first, it returns a
// transient error.
func (p *Pool) Acquire(ctx context.Context, orgID, weight int64) (Grant, error) {
	if err := ctx.Err(); err != nil {
		return Grant{}, Overloaded(err)
	}
	if grant, isFree := p.TryAcquire(orgID, weight); isFree {
		return grant, nil
	}

	account := AccountOf(ctx)
	waiting := &request{
		weight:   weight,
		isUrgent: !account.IsRequest || account.OrgID != orgID,
		granted:  make(chan struct{}),
	}
	orgQueue := p.enqueue(orgID, waiting)
	select {
	case <-waiting.granted:
		return Grant{p, orgID, weight}, nil
	case <-ctx.Done():
		p.withdraw(orgQueue, waiting)
		return Grant{}, Overloaded(ctx.Err())
	}
}

// Run does work while holding a weight of 1, for the org in ctx.
func (p *Pool) Run(ctx context.Context, work func()) error {
	return p.RunFor(ctx, AccountOf(ctx).OrgID, work)
}

// RunFor is [Pool.Run] for a given org.
func (p *Pool) RunFor(ctx context.Context, orgID int64, work func()) error {
	grant, err := p.Acquire(ctx, orgID, 1)
	if err != nil {
		return err
	}
	defer grant.Release()
	work()
	return nil
}

// Used returns the share that is taken, from 0 to about 1.
func (p *Pool) Used() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(p.used) / float64(p.limits.Capacity)
}

func (p *Pool) enqueue(orgID int64, waiting *request) *queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	orgQueue := p.queueByOrg[orgID]
	if orgQueue == nil {
		orgQueue = &queue{orgID: orgID}
		p.queueByOrg[orgID] = orgQueue
		p.rotation = append(p.rotation, orgQueue)
	}
	place := len(orgQueue.requests)
	for waiting.isUrgent && place > 0 && !orgQueue.requests[place-1].isUrgent {
		place--
	}
	orgQueue.requests = slices.Insert(orgQueue.requests, place, waiting)
	p.serve()
	return orgQueue
}

// withdraw removes a request whose caller has gone. If it was granted in the meantime, the weight is given back.
func (p *Pool) withdraw(orgQueue *queue, waiting *request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := slices.Index(orgQueue.requests, waiting)
	if place < 0 {
		p.giveBack(orgQueue.orgID, waiting.weight)
		return
	}
	orgQueue.requests = slices.Delete(orgQueue.requests, place, place+1)
	p.serve()
}

func (p *Pool) take(orgID, weight int64) bool {
	if !p.allows(p.usedByOrg[orgID], weight) {
		return false
	}
	p.used += weight
	p.usedByOrg[orgID] += weight
	return true
}

// allows reports whether an org with the given usage may take the given weight.
func (p *Pool) allows(usedByOrg, weight int64) bool {
	if p.used == 0 {
		return true // A request that is larger than any share would otherwise wait for ever.
	}
	freeAfter := p.limits.Capacity - p.used - weight
	if usedByOrg == 0 && weight <= p.limits.Guaranteed && freeAfter >= 0 {
		return true
	}
	usedAfter := usedByOrg + weight
	return usedAfter <= p.limits.MaxPerOrg && usedAfter*p.limits.Headroom <= freeAfter
}

// serve grants what fits. An org that has been served goes to the back of the rotation.
func (p *Pool) serve() {
	for i := 0; i < len(p.rotation); {
		orgQueue := p.rotation[i]
		if len(orgQueue.requests) > 0 {
			first := orgQueue.requests[0]
			if !p.take(orgQueue.orgID, first.weight) {
				i++
				continue
			}
			close(first.granted)
			orgQueue.requests = orgQueue.requests[1:]
		}

		p.rotation = slices.Delete(p.rotation, i, i+1)
		if len(orgQueue.requests) > 0 {
			p.rotation = append(p.rotation, orgQueue)
		} else {
			delete(p.queueByOrg, orgQueue.orgID)
		}
	}
}

func (p *Pool) giveBack(orgID, weight int64) {
	p.used -= weight
	p.usedByOrg[orgID] -= weight
	if p.usedByOrg[orgID] == 0 {
		delete(p.usedByOrg, orgID)
	}
	p.serve()
}

// Grant is a weight that an org has acquired from a pool. The zero value is an empty grant.
type Grant struct {
	pool   *Pool
	orgID  int64
	weight int64
}

// Shrink reduces the grant to the given weight, and returns the rest to the pool.
func (g *Grant) Shrink(weight int64) {
	if g.pool == nil || weight >= g.weight {
		return
	}
	g.pool.mu.Lock()
	defer g.pool.mu.Unlock()
	g.pool.giveBack(g.orgID, g.weight-weight)
	g.weight = weight
}

// Release returns the whole grant to the pool. A second call does nothing.
func (g *Grant) Release() { g.Shrink(0) }

// Overloaded returns the transient error for work that could not get its resources.
func Overloaded(cause error) error {
	return &hook.Error{
		Code:       hook.CodeUnavailable,
		Message:    "the server is overloaded; try again",
		RetryAfter: time.Second,
		Cause:      cause,
	}
}
