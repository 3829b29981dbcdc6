package dispatch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestOneOrgCannotTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := newSlots()
		held, _ := slots.acquire(t.Context(), 1, (orgSlots-1)*slotBytes)
		other, waited := slots.acquire(t.Context(), 2, 0)
		expect.Equal(t, waited, false)
		other.release()

		time.AfterFunc(time.Second, held.release)
		next, waited := slots.acquire(t.Context(), 1, 0)
		expect.Equal(t, waited, true)
		next.release()
		expect.Equal(t, len(slots.orgs), 0)
	})
}
