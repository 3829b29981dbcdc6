package rest

import (
	"io"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// smallBodyBytes is the number of bytes at the start of each body that do not count against the budget. So large
// requests can never block small ones.
const smallBodyBytes = 64 << 10

// countedBody is a request's body that reserves its bytes in a budget as they are read.
type countedBody struct {
	reader    io.ReadCloser
	budget    *limit.BodyMemory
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

	if !c.budget.Reserve(c.orgID, count) {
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
		c.budget.Release(c.orgID, c.reserved)
	}
}
