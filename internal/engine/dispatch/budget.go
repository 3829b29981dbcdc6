package dispatch

import (
	"cmp"
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// DefaultMemory is the budget where none is given.
const DefaultMemory = 256 << 20

// requestBytes is what a request in flight takes besides its body: goroutines, buffers and TLS.
const requestBytes = 48 << 10

// budget divides the memory for sending: a quarter for large data, a sixteenth for tasks that wait in runners, and the rest for requests.
type budget struct {
	// A webhook's first request counts apart from its others, so that however much hangs elsewhere, it can still send one at a time.
	// What batches and transformations build counts as further requests. Nothing waits for those.
	firstRequests, extraRequests *limit.Pool
	largeData                    *limit.Pool
	// signing is the processors that may sign large data, or run heavy transformations. With all of them at it, the network would be polled late.
	signing        *limit.Pool
	lookaheadBytes int64
	// largePerWebhook is a third of what an org can have of largeData, so that one webhook that hangs leaves its org room.
	largePerWebhook int
}

// newBudget has no more requests in flight than there are sockets for. Either may be zero, for the default and for no limit.
func newBudget(memory, sockets int64) budget {
	memory = cmp.Or(memory, DefaultMemory)
	requests := memory * 11 / 16 / requestBytes
	if sockets > 0 {
		requests = min(requests, sockets*3/4) // a request may try several addresses, and some sockets are idle
	}
	const heaviest = 1 + store.MaxTaskData/requestBytes
	return budget{
		firstRequests:   limit.NewPool(limit.Limits{Capacity: requests / 2, Headroom: 4, Guaranteed: heaviest}),
		extraRequests:   limit.NewPool(limit.Limits{Capacity: requests / 2, Headroom: 2}),
		largeData:       limit.NewPool(limit.Limits{Capacity: memory / 4, Headroom: 4, Guaranteed: hook.MaxDataBytes}),
		signing:         limit.OneEach(max(1, runtime.GOMAXPROCS(0)/2)),
		lookaheadBytes:  memory / 16,
		largePerWebhook: int(memory / 64),
	}
}

// weightOf is what a task's request counts for. Large data is counted apart.
func weightOf(task *store.Task) int64 {
	return 1 + int64(min(task.Event.Size(), store.MaxTaskData))/requestBytes
}

// Pools names the parts of the budget.
func (d *Dispatcher) Pools() map[string]*limit.Pool {
	return map[string]*limit.Pool{"first_sends": d.budget.firstRequests, "extra_sends": d.budget.extraRequests, "large_data": d.budget.largeData}
}
