package dispatch

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestTheWaitingListServesOrgsInTurn(t *testing.T) {
	// A webhook's org is its ref divided by ten.
	cases := map[string]struct {
		added   []int64
		slots   int
		fullOrg int64
		// wantFirst are served with those limits, and wantLater once there are none.
		wantFirst, wantLater []int64
	}{
		"one org's webhooks go in order": {
			added: []int64{12, 11, 13}, slots: 9, wantFirst: []int64{12, 11, 13},
		},
		"a later org does not wait for all of an earlier org's webhooks": {
			added: []int64{11, 12, 13, 21}, slots: 9, wantFirst: []int64{11, 21, 12, 13},
		},
		"a webhook is listed once": {
			added: []int64{11, 11, 21, 11}, slots: 9, wantFirst: []int64{11, 21},
		},
		"the turns go on where the slots ran out": {
			added: []int64{11, 12, 21, 31}, slots: 2, wantFirst: []int64{11, 21}, wantLater: []int64{31, 12},
		},
		"an org that has its share is passed, and keeps its place": {
			added: []int64{11, 21, 22, 23}, slots: 2, fullOrg: 1, wantFirst: []int64{21, 22}, wantLater: []int64{11, 23},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var waiting waitingList
			for _, ref := range c.added {
				waiting.add(ref/10, ref)
			}
			serve := func(slots int, fullOrg int64) []int64 {
				var refs []int64
				waiting.serve(func(orgID, ref int64) offerResult {
					switch {
					case orgID == fullOrg:
						return orgIsFull
					case len(refs) == slots:
						return nodeIsFull
					default:
						refs = append(refs, ref)
						return served
					}
				})
				return refs
			}
			expect.Equal(t, serve(c.slots, c.fullOrg), c.wantFirst)
			expect.Equal(t, serve(len(c.added), 0), c.wantLater)
			expect.Equal(t, waiting.hasOrg(1), false)
		})
	}
}
