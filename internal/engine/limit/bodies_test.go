package limit

import "testing"

func TestOrgsLeaveTheOperatorRoomForItsBodies(t *testing.T) {
	b := newBodyMemory()
	reserve := func(step string, orgID int64, size int, want bool) {
		t.Helper()
		got := b.Reserve(orgID, size)
		if got != want {
			t.Errorf("%s: reserve returned %v, want %v", step, got, want)
		}
	}

	reserve("an org takes its whole share", 1, 32<<20, true)
	reserve("that org gets no more", 1, 1, false)
	reserve("a second org takes its whole share", 2, 32<<20, true)
	reserve("a third org finds the orgs' half used up", 3, 1, false)
	reserve("the operator takes the other half", operatorOrgID, 64<<20, true)
	reserve("the operator cannot pass the total", operatorOrgID, 1, false)

	b.Release(1, 32<<20)
	reserve("the third org fits after the first has released its share", 3, 1, true)
}
