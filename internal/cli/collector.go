package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector spends memory on speed under load, and gives it back once the load has gone.
func tuneCollector(ctx context.Context) {
	const interval, quiet, worthReturning = 2 * time.Second, 256 << 10, 4 << 20
	// The live heap is so small that under load the collector would run a hundred times
	// a second. This is counted as live but never touched, so it is never resident.
	ballast := make([]byte, 40<<20)
	defer runtime.KeepAlive(ballast)

	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastLook, atLastReturn uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		metrics.Read(allocated)
		total := allocated[0].Value.Uint64()
		if total-atLastLook < quiet && total-atLastReturn > worthReturning {
			runtime.GC() // pools are emptied only by the second collection
			debug.FreeOSMemory()
			atLastReturn = total
		}
		atLastLook = total
	}
}
