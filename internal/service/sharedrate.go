package service

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
)

// blocksPerLimit is the number of blocks into which an org's limit is divided. An org never gets more than its limit.
// It may get less, because other nodes may have reserved requests that they do not use.
const blocksPerLimit = 100

// sharedMeter counts an org's requests across the nodes of a cluster.
// Each node reserves a block of requests in the database, and then counts them in memory.
type sharedMeter struct {
	blocks sync.Map // from an org's id to its *block
}

// block is the range of a window's requests that this node has reserved.
type block struct {
	mu sync.Mutex
	// used counts the window's requests, on all nodes, up to this node's last request.
	used int64
	// end is the count at which the block is used up.
	end          int64
	windowEndsAt time.Time
}

// add counts one request, and returns the org's window with that request in it.
func (m *sharedMeter) add(ctx context.Context, database *engine.DB, orgID, limit int64) (window, error) {
	entry, _ := m.blocks.LoadOrStore(orgID, new(block))
	b := entry.(*block)
	b.mu.Lock()
	defer b.mu.Unlock()

	windowHasEnded := !time.Now().Before(b.windowEndsAt)
	needsMore := b.used == b.end && b.used < limit
	if windowHasEnded || needsMore {
		size := max(1, limit/blocksPerLimit)
		reserved, err := database.ReserveRequests(ctx, orgID, size)
		if err != nil {
			return window{}, err
		}
		b.used = reserved.Reserved - size
		b.end = reserved.Reserved
		b.windowEndsAt = reserved.EndsAt
	}

	counted := window{count: b.used + 1, endsAt: b.windowEndsAt}
	if b.used < limit {
		b.used++
	}
	return counted, nil
}
