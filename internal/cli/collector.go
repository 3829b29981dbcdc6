package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector spends memory on speed under load, and gives it back once the load has gone. GOGC overrides it.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		keepHeadroom()
		go releaseWhenQuiet(ctx)
	}
}

// keepHeadroom runs after each collection. The live heap is so small that under load the collector
// would otherwise run a hundred times a second; a fixed percentage would multiply a large heap too.
func keepHeadroom() {
	const headroom, leastHeap = 40 << 20, 4 << 20
	scanned := readMetric("/gc/heap/live:bytes") + readMetric("/gc/scan/stack:bytes") + readMetric("/gc/scan/globals:bytes")
	debug.SetGCPercent(int(100 + 100*headroom/max(scanned, leastHeap)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { keepHeadroom() }, struct{}{})
}

func releaseWhenQuiet(ctx context.Context) {
	const interval, quiet, worthReleasing = 2 * time.Second, 256 << 10, 4 << 20
	var atLastLook, atLastRelease uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		allocated := readMetric("/gc/heap/allocs:bytes")
		if allocated-atLastLook < quiet && allocated-atLastRelease > worthReleasing {
			runtime.GC() // pools are emptied only by the second collection
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastLook = allocated
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
