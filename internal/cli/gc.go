package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneGC configures the garbage collector to use more memory and less CPU time under load, and to release the memory
// when the process is idle. It does nothing if GOGC is set.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	keepHeadroom()
	go releaseMemoryWhenIdle(ctx)
}

// keepHeadroom lets the heap grow by an extra, fixed amount before the next collection, and runs again after each
// collection. The live heap is so small that under load the collector would otherwise run a hundred times a second.
// A higher fixed GOGC would fix that too, but it would also multiply a large heap.
func keepHeadroom() {
	const (
		headroomBytes = 40 << 20
		minHeapBytes  = 4 << 20
	)
	scanned := readMetric("/gc/heap/live:bytes") +
		readMetric("/gc/scan/stack:bytes") +
		readMetric("/gc/scan/globals:bytes")
	debug.SetGCPercent(int(100 + 100*headroomBytes/max(scanned, minHeapBytes)))

	// Nothing refers to this array, so its cleanup runs after the next collection.
	runtime.AddCleanup(new([32]byte), func(struct{}) { keepHeadroom() }, struct{}{})
}

func releaseMemoryWhenIdle(ctx context.Context) {
	const (
		interval = 2 * time.Second
		// The process is idle if it allocates less than this in one interval.
		idleBytes = 256 << 10
		// A release is worth its cost only if this much was allocated since the last release.
		minReleaseBytes = 4 << 20
	)

	var allocatedAtLastCheck, allocatedAtLastRelease uint64
	for sleep(ctx, interval) {
		allocated := readMetric("/gc/heap/allocs:bytes")
		isIdle := allocated-allocatedAtLastCheck < idleBytes
		if isIdle && allocated-allocatedAtLastRelease > minReleaseBytes {
			runtime.GC() // A sync.Pool is emptied only by the second collection, which FreeOSMemory runs.
			debug.FreeOSMemory()
			allocatedAtLastRelease = allocated
		}
		allocatedAtLastCheck = allocated
	}
}

func readMetric(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
