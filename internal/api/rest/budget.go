package rest

import (
	"io"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A request's first freeBytes are not counted, so that large requests never crowd out ordinary ones.
// Orgs together never take what the operator needs to publish.
const freeBytes, maxHeldBytes, maxOrgsHeldBytes, maxOrgHeldBytes = 64 << 10, 128 << 20, 64 << 20, 32 << 20

// budget bounds the bytes of the request bodies in memory. It counts what has arrived, not what is claimed.
type budget struct {
	mu    sync.Mutex
	held  int
	byOrg map[int64]int // the org of the key; the operator's, 0, has no cap of its own
}

func (b *budget) add(orgID int64, bytes int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held+bytes > maxHeldBytes || orgID != 0 && (b.byOrg[orgID]+bytes > maxOrgHeldBytes || b.held-b.byOrg[0]+bytes > maxOrgsHeldBytes) {
		return false
	}
	b.held += bytes
	if b.byOrg[orgID] += bytes; b.byOrg[orgID] == 0 {
		delete(b.byOrg, orgID)
	}
	return true
}

// countedBody is a request's body, which holds its part of a budget until it is released.
type countedBody struct {
	io.ReadCloser
	budget        *budget
	orgID         int64
	read, counted int
}

func (c *countedBody) Read(into []byte) (int, error) {
	count, err := c.ReadCloser.Read(into)
	if c.read += count; c.read <= freeBytes {
		return count, err
	}
	if !c.budget.add(c.orgID, count) {
		return 0, hook.Errorf(hook.CodeUnavailable, "too many large requests are under way; try again").WithRetryAfter(time.Second)
	}
	c.counted += count
	return count, err
}

func (c *countedBody) release() {
	if c.counted > 0 {
		c.budget.add(c.orgID, -c.counted)
	}
}
