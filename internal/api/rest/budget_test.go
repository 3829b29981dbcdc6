package rest

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestOrgsLeaveTheOperatorRoomForItsBodies(t *testing.T) {
	const operator = 0
	b := budget{byOrg: map[int64]int{}}
	expect.Equal(t, []bool{b.add(1, 32<<20), b.add(1, 1), b.add(2, 32<<20), b.add(3, 1)}, []bool{true, false, true, false})
	expect.Equal(t, []bool{b.add(operator, 64<<20), b.add(operator, 1), b.add(1, -32<<20), b.add(3, 1)}, []bool{true, false, true, true})
}
