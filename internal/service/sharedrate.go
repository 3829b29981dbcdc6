package service

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
)

// blocksPerLimit is how finely nodes share a limit. An org never gets more than its
// limit, and may get less by what the other nodes have reserved and not used.
const blocksPerLimit = 100

// sharedMeter counts an org's requests across nodes. Each node reserves a block of
// them in the database and hands it out from memory.
type sharedMeter struct {
	blocks sync.Map // *block by org
}

type block struct {
	mu sync.Mutex
	// used counts the window's requests up to this node's last, and end is where the block ends.
	used, end int64
	endsAt    time.Time
}

func (m *sharedMeter) add(ctx context.Context, s *store.Store, orgID, limit int64) (window, error) {
	entry, _ := m.blocks.LoadOrStore(orgID, new(block))
	b := entry.(*block)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !time.Now().Before(b.endsAt) || b.used == b.end && b.used < limit {
		size := max(1, limit/blocksPerLimit)
		reserved, err := s.ReserveRequests(ctx, orgID, size)
		if err != nil {
			return window{}, err
		}
		b.used, b.end, b.endsAt = reserved.Reserved-size, reserved.Reserved, reserved.EndsAt
	}
	counted := window{count: b.used + 1, endsAt: b.endsAt}
	if b.used < limit {
		b.used++
	}
	return counted, nil
}
