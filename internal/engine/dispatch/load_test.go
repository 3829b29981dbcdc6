package dispatch_test

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func (w *world) restartWithMemory(memory int64) {
	w.stopSender()
	w.memory = memory
	w.startSender()
}

// newOrg creates an org, and makes it the one that the world's other methods act in.
func (w *world) newOrg() *hook.Org {
	w.t.Helper()
	org, err := w.services.Orgs.Create(w.t.Context(), w.caller, nil, service.OrgChange{Name: new("another")})
	expect.NoError(w.t, err)
	w.caller.Org = org
	return org
}

func (w *world) publishBytes(eventType string, size int) {
	w.t.Helper()
	event := service.NewEvent{
		Type:   eventType,
		Data:   bytes.Repeat([]byte("1"), size),
		Object: &hook.Object{Type: "thing", ID: "1"},
	}
	_, err := w.services.Events.Publish(w.t.Context(), w.caller, event)
	expect.NoError(w.t, err)
}

func (w *world) countReads() *atomic.Int64 {
	var reads atomic.Int64
	w.dispatcher.AfterEachRead(func() { reads.Add(1) })
	return &reads
}

func (w *world) expectEmptyPools() {
	w.t.Helper()
	for name, pool := range w.engine.DB.Limits.Measured() {
		if used := pool.Used(); used != 0 {
			w.t.Errorf("%g of the pool %s is in use; want none", used, name)
		}
	}
}

// liveBytes is the memory of the whole process, so a test that uses it must not be parallel.
func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func TestManyDueWebhooksStayWithinTheMemoryBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("it creates 1,500 webhooks")
	}
	const (
		orgs, webhooksPerOrg = 15, 100
		eventBytes           = 60 << 10 // A copy for each webhook would take 88 MiB.
		budget               = 32 << 20
		allowedUnderHold     = 4 << 20
	)
	inWorld(t, exact, func(w *world) {
		w.restartWithMemory(budget)
		reads := w.countReads()
		w.handle(func(_ http.ResponseWriter, got arrival) {
			if got.host == "slow" {
				time.Sleep(9 * time.Second)
			}
		})
		quiet := w.caller.Org
		w.webhook("quiet", strict)
		var busy []*hook.Org
		for range orgs {
			busy = append(busy, w.newOrg())
			for range webhooksPerOrg {
				w.webhook("slow", strict)
			}
		}
		before := liveBytes()

		w.caller.Org = nil
		expect.NoError(w.t, w.services.Holds.Put(w.t.Context(), w.caller, ""))
		for _, org := range busy {
			w.caller.Org = org
			w.publishBytes("news", eventBytes)
		}
		w.expect(time.Second, "")
		if got := reads.Load(); got > 0 {
			w.t.Errorf("%d queues were read under the hold; want none", got)
		}
		if grown := liveBytes() - before; grown > allowedUnderHold {
			w.t.Errorf("under the hold, memory grew by %d KiB; want at most %d", grown>>10, allowedUnderHold>>10)
		}

		w.caller.Org = nil
		expect.NoError(w.t, w.services.Holds.Release(w.t.Context(), w.caller))
		arrived := len(w.pass(time.Second))
		if got := reads.Load(); got != int64(arrived) {
			w.t.Errorf("%d queues were read for %d requests; want one read for each", got, arrived)
		}
		if grown := liveBytes() - before; grown > budget {
			w.t.Errorf("after the release, memory grew by %d KiB; want at most %d", grown>>10, budget>>10)
		}

		w.caller.Org = quiet
		w.publish("quiet")
		w.expect(time.Second, "quiet@2s")

		arrived += len(w.pass(10 * time.Minute))
		expect.Equal(w.t, arrived, orgs*webhooksPerOrg)
		w.expectEmptyPools()
	})
}

// The budget is so small that most runners get no idle place, and most webhooks wait for a slot.
func TestWebhooksThatOutnumberTheSlotsGetEverythingInOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 800 attempts")
	}
	const orgs, webhooksPerOrg = 5, 20
	sizes := []int{10, 60 << 10, 200 << 10, 10}
	inWorld(t, profile.Spec{PauseAfterFailures: new(0)}, func(w *world) {
		w.restartWithMemory(2 << 20)
		w.fail(func(got arrival) bool {
			time.Sleep(time.Second)
			return got.attempt == 1
		})
		rateLimited := service.WebhookChange{MaxRequestsPerSecond: new(0.1)}
		for org := range orgs {
			w.newOrg()
			for i := range webhooksPerOrg {
				w.webhook(fmt.Sprintf("w%d.org%d", i, org), []service.WebhookChange{strict, perObject, rateLimited}[i%3])
			}
			for i, size := range sizes {
				w.publishBytes("e"+strconv.Itoa(i), size)
			}
		}

		byHost := map[string][]string{}
		for _, got := range w.pass(time.Hour) {
			byHost[got.host] = append(byHost[got.host], got.eventType)
		}
		expect.Equal(w.t, len(byHost), orgs*webhooksPerOrg)
		want := []string{"e0", "e0", "e1", "e1", "e2", "e2", "e3", "e3"}
		for host, got := range byHost {
			if !slices.Equal(got, want) {
				w.t.Errorf("%s got %v; want %v", host, got, want)
			}
		}
		w.expectEmptyPools()
	})
}

func TestARunnerThatKeepsUpReadsOnlyOnce(t *testing.T) {
	for name, settings := range orderings {
		t.Run(name, func(t *testing.T) {
			inWorld(t, exact, func(w *world) {
				reads := w.countReads()
				w.webhook("a", settings)
				for range 20 {
					w.publish("a", "b")
					expect.Equal(w.t, len(w.pass(100*time.Millisecond)), 2)
				}
				expect.Equal(w.t, reads.Load(), 1)
			})
		})
	}
}

// Another retry falls due during every read, so a runner that reads whenever a retry is due never sends.
func TestSendingGoesOnWhileRetriesFallDue(t *testing.T) {
	const objects, maxReadsPerRequest = 200, 2
	spec := profile.Spec{RetrySchedule: &[]string{"10s"}, PauseAfterFailures: new(0)} // With jitter, from 8 to 12 s.
	for name, settings := range map[string]service.WebhookChange{"per_object": perObject, "none": unordered} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, spec, func(w *world) {
				var retries, readsSinceRequest, mostReads atomic.Int64
				var readsAreSlow atomic.Bool
				w.dispatcher.AfterEachRead(func() {
					if readsAreSlow.Load() {
						time.Sleep(200 * time.Millisecond)
						mostReads.Store(max(mostReads.Load(), readsSinceRequest.Add(1)))
					}
				})

				w.webhook("a", settings)
				w.fail(always)
				events := make([]service.NewEvent, objects)
				for i := range events {
					events[i] = service.NewEvent{
						Type:   "a",
						Data:   []byte("{}"),
						Object: &hook.Object{Type: "thing", ID: strconv.Itoa(i)},
					}
				}
				_, err := w.services.Events.PublishBatch(w.t.Context(), w.caller, events)
				expect.NoError(w.t, err)
				expect.Equal(w.t, len(w.pass(7900*time.Millisecond)), objects)

				readsAreSlow.Store(true)
				w.handle(func(http.ResponseWriter, arrival) {
					retries.Add(1)
					readsSinceRequest.Store(0)
				})
				w.pass(20 * time.Second)

				expect.Equal(w.t, retries.Load(), objects)
				if most := mostReads.Load(); most > maxReadsPerRequest {
					w.t.Errorf("there were %d reads in a row with no request; want at most %d", most, maxReadsPerRequest)
				}
			})
		})
	}
}
