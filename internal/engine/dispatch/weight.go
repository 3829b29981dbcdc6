package dispatch

import (
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// requestWeight is what a task's request counts for in a pool of slots. Large data is counted apart.
func requestWeight(task *store.Task) int64 {
	return 1 + int64(min(task.Event.Size(), store.MaxTaskData))/limit.SendUnit
}

// batchWeight is what a batch counts for in the extra slots. Its bytes are in memory twice: as events, and as bodies.
func batchWeight(bytes int) int64 {
	return int64(2 * bytes / limit.SendUnit)
}
