package source_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEachOrgsMessagesArePublishedInOrder(t *testing.T) {
	forEachKind(t, func(_ *testing.T, w *world) {
		var acme, beta []string
		for n := range 60 {
			// The org acme goes by both of its names.
			w.add([]string{"acme", "id:1"}[n%2], fmt.Sprint("a", n), "1")
			w.add("beta", fmt.Sprint("b", n), "1")
			acme = append(acme, fmt.Sprint("a", n))
			beta = append(beta, fmt.Sprint("b", n))
		}
		w.run(time.Second)

		w.expectEvents("acme", acme...)
		w.expectEvents("beta", beta...)
		w.expectUnsettled(0)
		w.expectMetric(`arauto_source_messages_total{result="published",source="shop"} 120`)
		w.expectMetric(`arauto_source_up{source="shop"} 1`)
	})
}

func TestABadMessageIsRejectedAndBlocksNothing(t *testing.T) {
	cases := []struct {
		name       string
		org        string
		id         string
		data       string
		wantReason string
	}{
		{name: "unknown org", org: "nobody", id: "bad", data: "1", wantReason: "org: no such org"},
		{name: "malformed id", org: "acme", id: "not an id", data: "1", wantReason: "id: "},
		{name: "unreadable body", org: "acme", id: "bad", data: "{", wantReason: "malformed"},
		{name: "id of another event", org: "acme", id: "first", data: "2", wantReason: "id: a different event has this id"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			forEachKind(t, func(t *testing.T, w *world) {
				w.add("acme", "first", "1")
				w.add(c.org, c.id, c.data)
				w.add("acme", "last", "1")
				w.run(time.Second)

				w.expectEvents("acme", "first", "last")
				w.expectUnsettled(0)
				expect.Contains(t, w.onlyRejection(), c.wantReason)
				w.expectMetric(`arauto_source_messages_total{result="rejected",source="shop"} 1`)
				w.expectMetric(`arauto_source_up{source="shop"} 1`)
			})
		})
	}
}

func TestAnOutageLosesAndRejectsNothing(t *testing.T) {
	errBroken := errors.New("the connection is broken")
	cases := []struct {
		name  string
		begin func(*world)
		end   func(*world)
		// isDeliveredAgain allows a broker to deliver a message more than once.
		isDeliveredAgain bool
	}{
		{
			name:  "the database is down",
			begin: (*world).beginOutage,
			end:   (*world).endOutage,
		},
		{
			name: "the database responds and fails every write",
			begin: func(w *world) {
				w.database.Exec(w.t, "CREATE TRIGGER fail BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no'); END")
			},
			end: func(w *world) { w.database.Exec(w.t, "DROP TRIGGER fail") },
		},
		{
			name:  "the source cannot be read",
			begin: func(w *world) { w.backend.fetchErr = errBroken },
			end:   func(w *world) { w.backend.fetchErr = nil },
		},
		{
			name:             "published messages cannot be settled, and come again",
			begin:            func(w *world) { w.backend.settleErr = errBroken },
			end:              func(w *world) { w.backend.settleErr = nil },
			isDeliveredAgain: true,
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			forEachKind(t, func(t *testing.T, w *world) {
				w.run(time.Second)
				c.begin(w)
				w.add("acme", "first", "1")
				w.add("acme", "second", "1")
				w.run(time.Minute)
				w.expectUnsettled(2)
				w.expectMetric(`arauto_source_up{source="shop"} 0`)
				if logged := strings.Count(w.log.String(), `cannot read a source; will keep trying" source=shop`); logged != 1 {
					t.Errorf("the outage was logged %d times, want once:\n%s", logged, w.log.String())
				}

				c.end(w)
				w.run(time.Minute)
				w.expectEvents("acme", "first", "second")
				w.expectUnsettled(0)
				w.expectMetric(`arauto_source_messages_total{result="published",source="shop"} 2`)
				w.expectMetric(`arauto_source_messages_total{result="rejected",source="shop"} 0`)
				w.expectMetric(`arauto_source_up{source="shop"} 1`)
				if w.isQueue && !c.isDeliveredAgain && w.backend.deliveries != 2 {
					t.Errorf("the broker made %d deliveries of 2 messages, want 2", w.backend.deliveries)
				}
			})
		})
	}
}

func TestAShortDatabaseOutageDoesNotMarkTheSourceDown(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world) {
		w.run(time.Second)
		w.beginOutage()
		w.add("acme", "first", "1")
		w.run(3 * time.Second)
		w.expectUnsettled(1)
		w.expectMetric(`arauto_source_up{source="shop"} 1`)

		w.endOutage()
		w.run(time.Second)
		w.expectEvents("acme", "first")
		expect.Lacks(t, w.log.String(), "source=shop")
	})
}

func TestASlowOrgDelaysNoOtherAndKeepsItsOrder(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world) {
		w.slowDown("acme")
		var want []string
		for n := range 20 {
			w.add("acme", fmt.Sprint("a", n), "1")
			want = append(want, fmt.Sprint("a", n))
		}
		w.add("beta", "quick", "1")
		w.run(500 * time.Millisecond)

		w.expectEvents("beta", "quick")
		if published := len(w.events("acme")); published == 0 || published == len(want) {
			t.Fatalf("acme has %d of its %d events, want some and not all", published, len(want))
		}
		if w.isQueue {
			w.expectUnsettled(0)
			w.expectMetric(`arauto_source_messages_total{result="postponed",source="shop"} 19`)
		}

		w.add("acme", "last", "1")
		w.run(10 * time.Second)
		w.expectEvents("acme", append(want, "last")...)
		w.expectUnsettled(0)
	})
}
