package commit

import (
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// WideFanOut is for tests.
const WideFanOut = wideFanOut

// ShareAWriter reports whether two orgs' writes go to the same writer.
func (c *Committer) ShareAWriter(a, b int64) bool { return c.writerFor(a) == c.writerFor(b) }

// KeepOneWriter makes all that waits fall in one group.
func (c *Committer) KeepOneWriter() {
	for _, spare := range c.ordinary[1:] {
		spare.stop()
	}
	c.ordinary = c.ordinary[:1]
}

// OccupyWriter has the first writer begin a group that needs an org's lock. The next group gathers while it waits.
func (c *Committer) OccupyWriter(orgID int64) {
	blocker := &outcome{waiter: waiter{done: make(chan struct{})}, Report: Report{Deliveries: []hook.Delivery{{OrgID: orgID}}}}
	_ = c.ordinary[0].add(members{outcomes: []*outcome{blocker}})
	c.AwaitNextGroup(0)
}

// AwaitNextGroup returns when the first writer's next group has a number of members.
func (c *Committer) AwaitNextGroup(size int) {
	first := c.ordinary[0]
	for {
		first.mu.Lock()
		waiting := len(first.next.waiters())
		first.mu.Unlock()
		if waiting == size {
			return
		}
		runtime.Gosched()
	}
}
