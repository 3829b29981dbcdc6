package e2e

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// load publishes to strict and per_object webhooks without pause, and keeps the
// books: what was acknowledged, and what each lane received.
type load struct {
	t                 *testing.T
	publishers        sync.WaitGroup
	stopping, resting atomic.Bool
	refused           atomic.Int64
	// nodes are the callers that publishers choose among.
	nodes atomic.Pointer[[]*testbed.Caller]

	mu                 sync.Mutex
	acknowledged       map[string]bool           // by event id
	received           map[string]bool           // by webhook and event id
	lanes              map[string]int64          // the last sequence, by webhook and object
	sequences          map[string]map[int64]bool // by webhook
	repeats, reordered int
	faults             []string
}

var (
	loadOrgs      = []string{"a", "b", "c", "d", "e", "f"}
	loadOrderings = []string{"strict", "per_object"}
)

func startLoad(t *testing.T, nodes ...*node) *load {
	l := &load{t: t, acknowledged: map[string]bool{}, received: map[string]bool{}, lanes: map[string]int64{}, sequences: map[string]map[int64]bool{}}
	receiver := httptest.NewServer(l)
	t.Cleanup(receiver.Close)
	for _, name := range loadOrgs {
		org := nodes[0].NewOrg(name)
		for _, ordering := range loadOrderings {
			org.NewWebhook(receiver.URL+"/"+name+"/"+ordering, `"ordering":"`+ordering+`"`)
			l.sequences["/"+name+"/"+ordering] = map[int64]bool{}
		}
	}
	l.aim(nodes...)
	for publisher := range 8 {
		l.publishers.Go(func() { l.publish(rand.New(rand.NewPCG(uint64(publisher), 1))) })
	}
	t.Cleanup(l.stop)
	return l
}

func (l *load) aim(nodes ...*node) {
	var callers []*testbed.Caller
	for _, node := range nodes {
		callers = append(callers, node.Caller)
	}
	l.nodes.Store(&callers)
}

func (l *load) publish(random *rand.Rand) {
	for pace := time.Tick(10 * time.Millisecond); !l.stopping.Load(); <-pace {
		if l.resting.Load() {
			continue
		}
		nodes, org := *l.nodes.Load(), loadOrgs[random.IntN(len(loadOrgs))]
		event := fmt.Sprintf(`{"type":"a","data":{},"object":{"type":"o","id":"%d"}}`, random.IntN(3))
		answer, err := nodes[random.IntN(len(nodes))].With("Arauto-Org", org).Try("POST /v1/events", event)
		l.mu.Lock()
		switch {
		case err != nil, answer.Status == http.StatusServiceUnavailable:
			l.refused.Add(1)
		case answer.Status == http.StatusAccepted:
			l.acknowledged["/"+org+"/ "+answer.Field("id")] = true
		default:
			l.faults = append(l.faults, "a publish got "+answer.Body)
		}
		l.mu.Unlock()
	}
}

func (l *load) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender died in the middle of it
	}
	webhook, lane := request.URL.Path, request.URL.Path
	sequence, _ := strconv.ParseInt(testbed.Field(body, "sequence"), 10, 64)
	isStrict := strings.HasSuffix(webhook, "strict")
	if !isStrict {
		lane += " " + testbed.Field(body, "object.id")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last := l.lanes[lane]; {
	case sequence == last:
		l.repeats++
	case sequence < last, isStrict && sequence > last+1:
		l.reordered++
		l.faults = append(l.faults, fmt.Sprintf("%s went from %d to %d", lane, last, sequence))
	}
	l.lanes[lane], l.sequences[webhook][sequence], l.received[webhook+" "+testbed.Field(body, "id")] = sequence, true, true
}

// missing lists the deliveries of acknowledged events that have not arrived.
func (l *load) missing(acknowledged map[string]bool) (deliveries []string) {
	for event := range acknowledged {
		for _, ordering := range loadOrderings {
			if delivery := strings.Replace(event, " ", ordering+" ", 1); !l.hasReceived(delivery) {
				deliveries = append(deliveries, delivery)
			}
		}
	}
	return deliveries
}

func (l *load) hasReceived(delivery string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.received[delivery]
}

func (l *load) count(books map[string]bool) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(books)
}

func (l *load) soFar() map[string]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.acknowledged)
}

// awaitPublishes returns once more events have been acknowledged.
func (l *load) awaitPublishes(count int) {
	l.t.Helper()
	want := l.count(l.acknowledged) + count
	testbed.Eventually(l.t, "more events are acknowledged", func() bool { return l.count(l.acknowledged) >= want })
}

// awaitDeliveries returns once every event acknowledged so far has arrived.
func (l *load) awaitDeliveries() {
	l.t.Helper()
	for _, delivery := range l.missing(l.soFar()) {
		// A long soak leaves a long backlog, so patience runs out only when all stands still.
		for seen := l.count(l.received); !l.hasReceived(delivery); seen = l.count(l.received) {
			testbed.Eventually(l.t, delivery+" arrives", func() bool { return l.hasReceived(delivery) || l.stopping.Load() && l.count(l.received) > seen })
		}
	}
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.publishers.Wait()
}

// finish checks that nothing was lost or reordered, and returns how many deliveries came twice.
func (l *load) finish(survivor *node) int {
	l.t.Helper()
	l.stop()
	defer l.report()
	l.awaitDeliveries()
	survivor.Await("/v1/webhooks", "data.*.pending_count", strings.TrimSpace(strings.Repeat("0 ", len(l.sequences))))
	l.mu.Lock()
	defer l.mu.Unlock()
	expect.Equal(l.t, l.faults, nil)
	for _, seen := range l.sequences {
		expect.Equal(l.t, slices.Max(slices.Collect(maps.Keys(seen))), int64(len(seen)))
	}
	return l.repeats
}

func (l *load) report() {
	lost := len(l.missing(l.soFar()))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t.Logf("%d events acknowledged, each owed to %d webhooks: %d delivered, %d duplicated, %d reordered, %d lost",
		len(l.acknowledged), len(loadOrderings), len(l.received), l.repeats, l.reordered, lost)
}

func TestACleanRestartUnderLoadRepeatsNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := serve(t, database)
		load := startLoad(t, arauto)
		for range 3 {
			load.awaitPublishes(100)
			arauto.stop()
			arauto = serve(t, database)
			load.aim(arauto)
		}
		expect.Equal(t, load.finish(arauto), 0)
	})
}
