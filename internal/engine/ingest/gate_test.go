package ingest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// crowd is publishes that stay in the gate until the test ends.
type crowd struct {
	*gate
	ctx context.Context

	mu                       sync.Mutex
	passed, refused, flooded map[int64]int // by org
}

func inCrowd(t *testing.T, test func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		c := &crowd{gate: newGate(), ctx: ctx, passed: map[int64]int{}, refused: map[int64]int{}, flooded: map[int64]int{}}
		test(t, c)
		cancel()
		synctest.Wait()
		expect.Equal(t, []int64{c.weight, int64(len(c.publishes))}, []int64{0, 0})
	})
}

func (c *crowd) arrive(count int, orgID, weight int64, commitTime time.Duration) {
	note := func(counts map[int64]int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		counts[orgID]++
	}
	for range count {
		go func() {
			leave, err := c.enter(c.ctx, load{orgIDs: []int64{orgID}, weight: weight}, commitTime, func() { note(c.flooded) })
			if hook.IsTransient(err) {
				note(c.refused)
				return
			}
			note(c.passed)
			<-c.ctx.Done()
			leave()
		}()
		synctest.Wait()
	}
}

func TestAFloodingOrgHoldsNoOtherBack(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.arrive(100, 1, orgShare/16, 0)
		c.arrive(100, 2, orgShare/16, 10*time.Millisecond)
		c.arrive(3, 3, 2*floodWeight, 0)
		c.arrive(3, 4, 2*floodWeight, 0)
		c.arrive(1, 5, orgShare/16, 0)
		expect.Equal(t, c.passed, map[int64]int{1: 16, 2: 80, 3: 1, 4: 1, 5: 1})
		expect.Equal(t, c.flooded, map[int64]int{1: 84, 2: 84, 3: 3, 4: 3})
	})
}

func TestAFullGateKeepsRoomForQuietOrgs(t *testing.T) {
	inCrowd(t, func(t *testing.T, c *crowd) {
		c.arrive(10, 1, maxWeight/8, 0)
		for _, orgID := range []int64{2, 3, 4} {
			c.arrive(1, orgID, maxWeight/8, 0)
		}
		expect.Equal(t, c.refused, map[int64]int{1: 4, 4: 1})
	})
}

func TestALoadNamesEachOrgOnce(t *testing.T) {
	l := loadOf(slices.Repeat([]hook.Event{{OrgID: 2, Data: []byte("12")}, {OrgID: 1}}, 2))
	expect.Equal(t, append(l.orgIDs, l.weight), []int64{2, 1, 4*eventWeight + 4})
}

func TestLargePublishesRestOnlyWhileAnotherOrgPublishesSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		publish := func(orgID, weight int64) (waited time.Duration) {
			began := time.Now()
			leave, err := g.enter(t.Context(), load{orgIDs: []int64{orgID}, weight: weight}, 0, func() {})
			expect.NoError(t, err)
			defer leave()
			defer time.Sleep(10 * time.Millisecond)
			return time.Since(began)
		}
		const large, small = floodWeight, eventWeight
		expect.Equal(t, []time.Duration{publish(1, large), publish(1, large), publish(2, small), publish(1, large), publish(3, large), publish(2, small)},
			[]time.Duration{0, 0, 0, 0, 20 * time.Millisecond, 0})
	})
}
