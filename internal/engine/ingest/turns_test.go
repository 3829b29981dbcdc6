package ingest

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// withSlowOrg returns an event whose filter always needs more than a turn, and an event of an org with no filter.
func withSlowOrg(t *testing.T) (in *Ingester, slow, plain hook.Event, owed *int) {
	in, events := withFilters(t, new(bytes.Buffer), "data.all(x, x == 0)", "")
	in.filters.turn = -1
	events[0].Data = []byte("[" + strings.Repeat("0,", 5000) + "0]")
	owed = new(int)
	in.Store.Listen(func(commit *store.Commit) {
		for _, queue := range commit.Queues {
			*owed += len(queue.Fresh)
		}
	})
	return in, events[0], events[1], owed
}

func TestASlowFilterGivesUpItsProcessorBetweenTurnsAndKeepsItsVerdict(t *testing.T) {
	in, slow, _, _ := withSlowOrg(t)
	processors := limit.OneEach(1)
	in.filters.Processors = processors
	slow.Data = []byte("[" + strings.Repeat("0,", 100_000) + "0]")
	judged := make(chan bool, 1)
	go func() {
		verdict, err := in.Judge(t.Context(), &slow, "data.all(x, x == 0)", "")
		judged <- verdict.Matches && err == nil
	}()

	// Another org takes the only processor over and over, and counts the times that the filter was left half done.
	turnsTaken := 0
	for len(judged) == 0 {
		expect.NoError(t, processors.RunFor(t.Context(), slow.OrgID+1, func() {
			if in.filters.slowSlots.Used() > 0 && len(judged) == 0 {
				turnsTaken++
			}
		}))
	}
	expect.Equal(t, <-judged, true)
	expect.Equal(t, processors.Used()+in.filters.slowSlots.Used(), 0)
	expect.Equal(t, turnsTaken > 0, true)
}

func TestACallerThatLeavesGetsAnErrorAndNoVerdict(t *testing.T) {
	in, slow, _, owed := withSlowOrg(t)
	left, leave := context.WithCancel(t.Context())
	leave()
	_, err := in.Judge(left, &slow, "data.all(x, x == 0)", "")
	expect.Equal(t, hook.IsTransient(err), true)

	_, err = in.Publish(t.Context(), Request{Events: []hook.Event{slow}})
	expect.NoError(t, err)
	expect.Equal(t, *owed, 1)
}

func TestALoopThatServesManyOrgsLeavesASlowFilterRunningAndComesBack(t *testing.T) {
	in, slow, plain, owed := withSlowOrg(t)
	// While the test holds the org's slot, its filter cannot finish.
	slot, err := in.filters.slowSlots.Acquire(t.Context(), slow.OrgID, 1)
	expect.NoError(t, err)

	_, err = in.Publish(t.Context(), Request{Events: []hook.Event{slow}, NoWait: true})
	expect.Equal(t, errors.Is(err, ErrStillFiltering), true)
	patience := new(TimeBudget)
	receipts, err := in.Publish(t.Context(), Request{Events: []hook.Event{slow, plain, slow}, TimeBudget: patience})
	expect.NoError(t, err)
	expect.Equal(t, []bool{receipts[0].ID != "", receipts[1].ID != "", receipts[2].ID != ""}, []bool{false, true, false})
	expect.Equal(t, patience.IsStillFiltering(slow.OrgID), true)
	expect.Equal(t, *owed, 1)

	slot.Release()
	publish := func(event hook.Event) {
		err := ErrStillFiltering
		for errors.Is(err, ErrStillFiltering) {
			_, err = in.Publish(t.Context(), Request{Events: []hook.Event{event}, NoWait: true})
		}
		expect.NoError(t, err)
	}
	publish(slow)
	expect.Equal(t, *owed, 2)
	// Another event must not be given that event's verdict.
	slow.Data = bytes.Replace(slow.Data, []byte("0]"), []byte("1]"), 1)
	publish(slow)
	expect.Equal(t, *owed, 2)
}

func TestSlowFiltersThatHaveBeenChangedAreNotRunToTheirEnd(t *testing.T) {
	in, slow, _, owed := withSlowOrg(t)
	_, err := in.Publish(t.Context(), Request{Events: []hook.Event{slow}})
	expect.NoError(t, err)
	expect.NoError(t, in.Store.Update(t.Context(), slow.OrgID, func(tx *store.Tx) error {
		webhook, err := tx.Webhook(slow.OrgID, "whk_1")
		if err != nil {
			return err
		}
		webhook.Filter = ""
		return tx.SaveWebhook(webhook)
	}))

	// While the test holds the org's slot, the old filter could never finish.
	slot, err := in.filters.slowSlots.Acquire(t.Context(), slow.OrgID, 1)
	expect.NoError(t, err)
	defer slot.Release()
	_, err = in.Publish(t.Context(), Request{Events: []hook.Event{slow}})
	expect.NoError(t, err)
	expect.Equal(t, *owed, 2)
}
