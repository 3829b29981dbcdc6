package dispatch

import (
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// requestWeight returns the weight of a task's request in a pool of slots. Large data is counted in a separate pool.
func requestWeight(task *store.Task) int64 {
	return 1 + int64(min(task.Event.Size(), store.MaxTaskData))/limit.SendUnit
}

// batchWeight returns the weight of a batch in the pool of extra slots. The bytes count twice, because both the
// events and the rendered bodies are in memory.
func batchWeight(bytes int) int64 {
	return int64(2 * bytes / limit.SendUnit)
}
