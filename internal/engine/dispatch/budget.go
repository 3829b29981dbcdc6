package dispatch

import (
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// DefaultMemory is the budget where none is given.
const DefaultMemory = 256 << 20

const (
	// requestBytes is what a request in flight takes besides its body: goroutines, buffers and TLS.
	// It is the unit in which slots are weighed.
	requestBytes = 48 << 10
	// maxRequestWeight is the weight of a request with the most data that comes with a task.
	maxRequestWeight = 1 + store.MaxTaskData/requestBytes
	// memoryPerIdleRunner gives a node one idle runner for each so many bytes of its budget.
	// An idle runner itself takes only a stack and a copy of its webhook.
	memoryPerIdleRunner = 128 << 10
)

// budget divides the memory for sending: a quarter for large data, a sixteenth for
// the tasks that wait in runners, and the rest for requests.
type budget struct {
	// slots has one slot for each webhook that is being read or sent to. Only the scheduler uses it.
	slots *limit.Pool
	// extraSlots is for a webhook's requests after the first, and for what batches and transformations build.
	// Nothing waits for it. It is apart from slots so that, however many extra requests hang,
	// a webhook can still send one request at a time.
	extraSlots *limit.Pool
	// idleRunners bounds the runners that wait without a slot. Nothing waits for it. It is apart
	// from the pools above so that an idle runner never delays a request.
	idleRunners *limit.Pool
	// largeData is the bytes of the events that are too large to come with a task.
	largeData *limit.Pool
	// processors may sign large data or run heavy transformations. It has only half of the machine's
	// processors, because with all of them busy the network would be polled late.
	processors *limit.Pool

	// lookaheadBytes is divided evenly between the runners.
	lookaheadBytes int64
	// largeBytesPerWebhook is a third of what an org can have of largeData,
	// so that one webhook that hangs leaves room for the org's others.
	largeBytesPerWebhook int
}

// newBudget allows no more requests in flight than there are sockets for.
// Zero memory means the default, and zero sockets means no limit.
func newBudget(memory, sockets int64) budget {
	if memory == 0 {
		memory = DefaultMemory
	}
	requests := memory * 11 / 16 / requestBytes
	if sockets > 0 {
		// A request may try several addresses, and some sockets are idle.
		requests = min(requests, sockets*3/4)
	}

	return budget{
		slots:       limit.NewPool(limit.Limits{Capacity: requests / 2, Headroom: 4, Guaranteed: maxRequestWeight}),
		extraSlots:  limit.NewPool(limit.Limits{Capacity: requests / 2, Headroom: 2}),
		idleRunners: limit.NewPool(limit.Limits{Capacity: memory / memoryPerIdleRunner, Headroom: 1, Guaranteed: 1}),
		largeData:   limit.NewPool(limit.Limits{Capacity: memory / 4, Headroom: 4, Guaranteed: hook.MaxDataBytes}),
		processors:  limit.OneEach(max(1, runtime.GOMAXPROCS(0)/2)),

		lookaheadBytes:       memory / 16,
		largeBytesPerWebhook: int(memory / 64),
	}
}

// requestWeight is what a task's request counts for in a pool of slots. Large data is counted apart.
func requestWeight(task *store.Task) int64 {
	return 1 + int64(min(task.Event.Size(), store.MaxTaskData))/requestBytes
}

// batchWeight is what a batch counts for in extraSlots. Its bytes are in memory twice: as events, and as bodies.
func batchWeight(bytes int) int64 {
	return int64(2 * bytes / requestBytes)
}

// Pools returns the parts of the budget that the metrics show, by their names there.
func (d *Dispatcher) Pools() map[string]*limit.Pool {
	return map[string]*limit.Pool{
		"first_sends": d.budget.slots,
		"extra_sends": d.budget.extraSlots,
		"large_data":  d.budget.largeData,
	}
}
