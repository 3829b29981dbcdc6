package limit

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// crowd is publishes that stay in the gate until the test ends.
type crowd struct {
	gate *Gate
	ctx  context.Context

	mu sync.Mutex
	// These count publishes by org.
	entered, rejected, floods map[int64]int
}

func inCrowd(t *testing.T, test func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := &crowd{gate: NewGate(), ctx: ctx, entered: map[int64]int{}, rejected: map[int64]int{}, floods: map[int64]int{}}
		test(t, c)

		cancel()
		synctest.Wait()
		expect.Equal(t, c.gate.total, 0)
		expect.Equal(t, len(c.gate.byOrg), 0)
	})
}

func (c *crowd) arrive(count int, orgID, weight int64, commitTime time.Duration) {
	for range count {
		go c.publish(orgID, weight, commitTime)
		synctest.Wait()
	}
}

func (c *crowd) publish(orgID, weight int64, commitTime time.Duration) {
	note := func(counts map[int64]int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		counts[orgID]++
	}

	ticket, err := c.gate.Admit(orgID, weight)
	if err != nil {
		note(c.rejected)
		return
	}
	defer ticket.Leave()
	if ticket.IsFlood {
		note(c.floods)
	}
	if ticket.Enter(c.ctx, commitTime) == nil {
		note(c.entered)
		<-c.ctx.Done()
	}
}

func TestAFloodingOrgHoldsNoOtherBack(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.arrive(100, 1, orgShare/16, 0)
		c.arrive(100, 2, orgShare/16, 10*time.Millisecond)
		c.arrive(3, 3, 2*floodWeight, 0)
		c.arrive(3, 4, 2*floodWeight, 0)
		c.arrive(1, 5, orgShare/16, 0)
		expect.Equal(t, c.entered, map[int64]int{1: 16, 2: 80, 3: 1, 4: 1, 5: 1})
		expect.Equal(t, c.floods, map[int64]int{1: 84, 2: 84, 3: 3, 4: 3})
	})
}

func TestAFullGateKeepsRoomForQuietOrgs(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.arrive(10, 1, maxWaiting/8, 0)
		for _, orgID := range []int64{2, 3, 4} {
			c.arrive(1, orgID, maxWaiting/8, 0)
		}
		expect.Equal(t, c.rejected, map[int64]int{1: 4, 4: 1})
	})
}

func TestLargePublishesRestOnlyWhileAnotherOrgPublishesSmallOnes(t *testing.T) {
	const large, small = floodWeight, EventWeight
	publishes := []struct {
		name          string
		orgID, weight int64
		wantWait      time.Duration
	}{
		{"the first large one", 1, large, 0},
		{"a large one with no other org", 1, large, 0},
		{"another org's small one", 2, small, 0},
		{"the large one that calls for a rest", 1, large, 0},
		{"the large one after it", 3, large, 20 * time.Millisecond},
		{"a small one during the rest", 2, small, 0},
	}
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate()
		for _, publish := range publishes {
			began := time.Now()
			ticket, err := gate.Admit(publish.orgID, publish.weight)
			expect.NoError(t, err)
			expect.NoError(t, ticket.Enter(t.Context(), 0))
			if waited := time.Since(began); waited != publish.wantWait {
				t.Errorf("%s waited %v, want %v", publish.name, waited, publish.wantWait)
			}
			time.Sleep(10 * time.Millisecond)
			ticket.Leave()
		}
	})
}

func TestAnIsolatedOrgRestsOnlyWhileOthersAreLateAndKeepsAQuarterOfItsPace(t *testing.T) {
	const ms = time.Millisecond
	cases := []struct {
		name                      string
		othersTook, ownTook, want time.Duration
	}{
		{"the others are on time", 2 * ms, 10 * ms, 0},
		{"the others are a little late", 3 * ms, 10 * ms, 4 * ms},
		{"both are very slow", time.Minute, time.Minute, 100 * ms},
		{"only the others are very slow", time.Minute, 10 * ms, 30 * ms},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				isolation := newIsolation(true)
				began := time.Now()
				isolation.NoteCommit(c.othersTook, ms)
				isolation.RestAfter(c.ownTook)
				expect.Equal(t, time.Since(began), c.want)
			})
		})
	}
}
