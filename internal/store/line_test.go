package store

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAFloodingOrgHoldsNoOtherBack(t *testing.T) {
	const flooding, quiet, small, bulky = 1, 2, minOrgPart / 2, 10 * minOrgPart
	waiting := line{maxWeight: 12 * bulky}
	join := func(orgID int64, weight, count int) (joined int) {
		for joined < count && waiting.join(&publishing{orgIDs: []int64{orgID}, weight: weight}) {
			joined++
		}
		return joined
	}
	take := func(lastTook time.Duration) (orgIDs []int64) {
		for _, p := range waiting.take(lastTook, false) {
			orgIDs = append(orgIDs, p.orgIDs[0])
		}
		return orgIDs
	}
	join(flooding, small, 7)
	join(quiet, small, 1)
	expect.Equal(t, take(0), []int64{flooding, flooding, quiet})
	expect.Equal(t, len(take(5*time.Millisecond)), 5)

	expect.Equal(t, join(flooding, bulky, 12), 9)
	expect.Equal(t, take(0), []int64{flooding})
	expect.Equal(t, join(flooding, bulky, 12)+join(quiet, small, 1), 2)
	expect.Equal(t, take(0), []int64{quiet})
	expect.Equal(t, take(0), []int64{flooding})
	expect.Equal(t, take(0), []int64{flooding})
}
