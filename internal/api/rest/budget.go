package rest

import (
	"io"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// smallBodyBytes is the start of each body that is not counted, so that large requests never crowd out small ones.
	smallBodyBytes = 64 << 10

	// maxBudgetBytes limits all the request bodies that are in memory.
	maxBudgetBytes = 128 << 20
	// maxAllOrgsBytes limits the bodies of all orgs together, so that the operator always has room to publish.
	maxAllOrgsBytes = 64 << 20
	// maxOneOrgBytes limits the bodies of each org.
	maxOneOrgBytes = 32 << 20
)

// operatorOrgID stands for an operator key, which belongs to no org. Only maxBudgetBytes limits its bodies.
const operatorOrgID = 0

// budget limits the memory for request bodies. It counts the bytes that have arrived, not the declared length.
type budget struct {
	mu    sync.Mutex
	total int
	// byOrg is keyed by the org that owns the request's key.
	byOrg map[int64]int
}

func newBudget() *budget {
	return &budget{byOrg: map[int64]int{}}
}

// reserve counts size more bytes for an org. If they do not fit, it counts nothing and returns false.
func (b *budget) reserve(orgID int64, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.total+size > maxBudgetBytes {
		return false
	}
	if orgID != operatorOrgID {
		allOrgs := b.total - b.byOrg[operatorOrgID]
		if allOrgs+size > maxAllOrgsBytes || b.byOrg[orgID]+size > maxOneOrgBytes {
			return false
		}
	}

	b.add(orgID, size)
	return true
}

// release gives back bytes that were reserved.
func (b *budget) release(orgID int64, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(orgID, -size)
}

// add changes the counts. The caller must have locked b.mu.
func (b *budget) add(orgID int64, size int) {
	b.total += size
	b.byOrg[orgID] += size
	if b.byOrg[orgID] == 0 {
		delete(b.byOrg, orgID)
	}
}

// countedBody is a request's body that reserves its bytes in a budget as they are read.
type countedBody struct {
	reader    io.ReadCloser
	budget    *budget
	orgID     int64
	bytesRead int
	reserved  int
}

func (c *countedBody) Read(into []byte) (int, error) {
	count, err := c.reader.Read(into)
	c.bytesRead += count
	if c.bytesRead <= smallBodyBytes {
		return count, err
	}

	if !c.budget.reserve(c.orgID, count) {
		busy := hook.Errorf(hook.CodeUnavailable, "too many large requests are under way; try again")
		return 0, busy.WithRetryAfter(time.Second)
	}
	c.reserved += count
	return count, err
}

func (c *countedBody) Close() error { return c.reader.Close() }

// release gives the body's bytes back to the budget. Call it once, when the request has ended.
func (c *countedBody) release() {
	if c.reserved > 0 {
		c.budget.release(c.orgID, c.reserved)
	}
}
