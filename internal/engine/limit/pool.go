// Package limit shares what is scarce between orgs. Processors, database connections,
// memory and sockets are each a [Pool], and all follow one rule.
package limit

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Limits shape a pool.
type Limits struct {
	Capacity int64
	// Headroom is the rule: an org is given more only if this many times what it then holds stays free. So the
	// more orgs are greedy, the less each gets, and there is always some left for one that comes later.
	Headroom int64
	// MaxPerOrg caps what one org holds, unless it is zero.
	MaxPerOrg int64
	// Guaranteed is what an org that holds nothing may have of whatever is free, the rule and Most notwithstanding.
	Guaranteed int64
}

// Pool is a quantity that orgs take parts of and give back. Orgs that wait are served in rotation, and each
// org's requests in order, the urgent ones first. One that does not fit holds up no other org. A nil Pool grants everything.
type Pool struct {
	limits Limits

	mu   sync.Mutex
	used int64
	held map[int64]int64 // by org
	// waiting has the queue of each org that waits, the longest unserved first.
	waiting []*queue
	queues  map[int64]*queue
}

type queue struct {
	orgID    int64
	requests []*request
}

type request struct {
	weight int64
	// isUrgent is for all but an org's own HTTP requests. Other orgs may be waiting for such work, as in a broadcast or a batch that names several.
	isUrgent bool
	granted  chan struct{}
}

// NewPool returns a pool of which nothing is taken.
func NewPool(limits Limits) *Pool {
	limits.MaxPerOrg = cmp.Or(limits.MaxPerOrg, math.MaxInt64)
	return &Pool{limits: limits, held: map[int64]int64{}, queues: map[int64]*queue{}}
}

// OneEach returns a pool of some like things, of which an org has one at a time.
func OneEach(count int) *Pool {
	return NewPool(Limits{Capacity: int64(count), MaxPerOrg: 1, Guaranteed: 1})
}

// Processors returns the pool for work that keeps a processor busy for longer than a request usually does.
func Processors() *Pool { return OneEach(runtime.GOMAXPROCS(0)) }

// Grant is a part of a pool. The zero value is none.
type Grant struct {
	pool          *Pool
	orgID, weight int64
}

func (p *Pool) take(orgID, weight int64) bool {
	held, free := p.held[orgID], p.limits.Capacity-p.used-weight
	switch {
	case p.used == 0: // or a request that is larger than any share would wait for ever
	case held == 0 && weight <= p.limits.Guaranteed && free >= 0:
	case held+weight <= p.limits.MaxPerOrg && (held+weight)*p.limits.Headroom <= free:
	default:
		return false
	}
	p.used, p.held[orgID] = p.used+weight, held+weight
	return true
}

// TryAcquire takes a weight of at least 1 if it can be had now.
func (p *Pool) TryAcquire(orgID, weight int64) (Grant, bool) {
	if p == nil {
		return Grant{}, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queues[orgID] != nil || !p.take(orgID, weight) {
		return Grant{}, false
	}
	return Grant{p, orgID, weight}, true
}

// Acquire waits for a weight of at least 1. Its error, once ctx has ended, is a transient one.
func (p *Pool) Acquire(ctx context.Context, orgID, weight int64) (Grant, error) {
	if err := ctx.Err(); err != nil {
		return Grant{}, Overloaded(err)
	}
	if grant, ok := p.TryAcquire(orgID, weight); ok {
		return grant, nil
	}
	account := AccountOf(ctx)
	ours := &request{weight: weight, isUrgent: !account.IsRequest || account.OrgID != orgID, granted: make(chan struct{})}
	p.mu.Lock()
	own := p.queues[orgID]
	if own == nil {
		own = &queue{orgID: orgID}
		p.queues[orgID], p.waiting = own, append(p.waiting, own)
	}
	place := len(own.requests)
	for ours.isUrgent && place > 0 && !own.requests[place-1].isUrgent {
		place--
	}
	own.requests = slices.Insert(own.requests, place, ours)
	p.serve()
	p.mu.Unlock()

	select {
	case <-ours.granted:
		return Grant{p, orgID, weight}, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(own.requests, ours); at >= 0 {
		own.requests, weight = slices.Delete(own.requests, at, at+1), 0
	}
	p.giveBack(orgID, weight)
	return Grant{}, Overloaded(ctx.Err())
}

func (p *Pool) serve() {
	for i := 0; i < len(p.waiting); {
		next := p.waiting[i]
		if len(next.requests) > 0 {
			if !p.take(next.orgID, next.requests[0].weight) {
				i++
				continue
			}
			close(next.requests[0].granted)
			next.requests = next.requests[1:]
		}
		if p.waiting = slices.Delete(p.waiting, i, i+1); len(next.requests) > 0 {
			p.waiting = append(p.waiting, next)
		} else {
			delete(p.queues, next.orgID)
		}
	}
}

func (p *Pool) giveBack(orgID, weight int64) {
	p.used -= weight
	if p.held[orgID] -= weight; p.held[orgID] == 0 {
		delete(p.held, orgID)
	}
	p.serve()
}

// Shrink gives back all but a weight.
func (g *Grant) Shrink(weight int64) {
	if g.pool == nil || weight >= g.weight {
		return
	}
	g.pool.mu.Lock()
	defer g.pool.mu.Unlock()
	g.pool.giveBack(g.orgID, g.weight-weight)
	g.weight = weight
}

// Release gives it all back. A second call does nothing.
func (g *Grant) Release() { g.Shrink(0) }

// Used is how much is taken, from 0 to about 1.
func (p *Pool) Used() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(p.used) / float64(p.limits.Capacity)
}

// Overloaded is the refusal of work that there was no room for.
func Overloaded(cause error) error {
	return &hook.Error{Code: hook.CodeUnavailable, Message: "the server is overloaded; try again", RetryAfter: time.Second, Cause: cause}
}
