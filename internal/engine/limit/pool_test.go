package limit_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestGreedyOrgsLeaveRoomForOneThatComesLater(t *testing.T) {
	pool := limit.NewPool(limit.Limits{Capacity: 1000, Headroom: 4, Guaranteed: 10})
	var shares []int
	for orgID := range int64(5) {
		share := 0
		for _, ok := pool.TryAcquire(orgID, 10); ok; _, ok = pool.TryAcquire(orgID, 10) {
			share += 10
		}
		shares = append(shares, share)
	}
	expect.Equal(t, shares, []int{200, 160, 120, 100, 80})
	_, ok := pool.TryAcquire(9, 50)
	expect.Equal(t, ok, true)
}

func TestOrgsThatWaitAreServedInRotationAndOneThatLeavesIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := limit.OneEach(1)
		first, _ := pool.TryAcquire(0, 1)
		leaving, leave := context.WithCancel(t.Context())
		var served []int64
		var callers sync.WaitGroup
		for _, orgID := range []int64{1, 1, 1, 4, 2, 3, 2} {
			callers.Go(func() {
				err := pool.RunFor(map[bool]context.Context{true: leaving, false: t.Context()}[orgID == 4], orgID, func() { served = append(served, orgID) })
				expect.Equal(t, hook.IsTransient(err), orgID == 4)
			})
			synctest.Wait()
		}
		leave()
		synctest.Wait()
		first.Release()
		callers.Wait()
		expect.Equal(t, served, []int64{1, 2, 3, 1, 2, 1})
	})
}

func TestWorkThatOtherOrgsWaitForGoesAheadOfAnOrgsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := limit.OneEach(2)
		first, _ := pool.TryAcquire(7, 1)
		own, operators, source := limit.Account{OrgID: 7, IsRequest: true}, limit.Account{IsRequest: true}, limit.Account{OrgID: 7}
		var served []int
		var callers sync.WaitGroup
		for i, account := range []limit.Account{own, own, source, own, operators} {
			callers.Go(func() {
				expect.NoError(t, pool.RunFor(limit.With(t.Context(), &account), 7, func() { served = append(served, i) }))
			})
			synctest.Wait()
		}
		first.Release()
		callers.Wait()
		expect.Equal(t, served, []int{2, 4, 0, 1, 3})
	})
}

func TestAPoolIsNeverOverdrawnAndEndsEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := limit.NewPool(limit.Limits{Capacity: 100, Headroom: 1, Guaranteed: 5})
		var callers sync.WaitGroup
		for caller := range uint64(200) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(caller, 0))
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(200))*time.Second)
				defer cancel()
				grant, _ := pool.Acquire(ctx, random.Int64N(8), 1+random.Int64N(60))
				if pool.Used() > 1 {
					t.Errorf("%v of the pool is in use", pool.Used())
				}
				time.Sleep(time.Duration(random.IntN(3)) * time.Second)
				grant.Shrink(1)
				grant.Release()
				grant.Release()
			})
		}
		callers.Wait()
		expect.Equal(t, pool.Used(), 0)
	})
}
