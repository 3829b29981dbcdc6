package e2e

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// metric returns the value of a series such as name{label="value"}, or NaN if it is not there.
func (n *node) metric(series string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(n.Get("/metrics").Body)
	if match == nil {
		return math.NaN()
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

// startCluster starts three nodes at the same moment, so that they migrate together, and waits until they share the work.
func startCluster(t *testing.T, database testdb.Database, flags ...string) []*node {
	t.Helper()
	var launched []*process
	for range 3 {
		launched = append(launched, launch(t, command(t, serveArgs(database, flags...)...)))
	}
	var nodes []*node
	for _, p := range launched {
		nodes = append(nodes, listening(p))
	}
	awaitBalance(t, nodes...)
	return nodes
}

func awaitBalance(t *testing.T, nodes ...*node) {
	t.Helper()
	testbed.Eventually(t, "the nodes share the partitions evenly", func() bool {
		total, most := 0.0, 0.0
		for _, node := range nodes {
			held := node.metric("arauto_partitions_held")
			total, most = total+held, max(most, held)
		}
		return total == 64 && most == math.Ceil(64/float64(len(nodes)))
	})
}

func TestTheOthersCarryOnAfterANodeIsKilled(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, testdb.Postgres(t))
	load := startLoad(t, nodes...)
	load.awaitPublishes(300)
	nodes[0].kill()
	killedAt := time.Now()
	load.awaitPublishes(300)
	load.stop()
	awaitBalance(t, nodes[1:]...)
	t.Logf("its partitions were taken over after %s", time.Since(killedAt).Round(100*time.Millisecond))
	load.finish(nodes[1])
}

func TestANodeFrozenPastItsLeaseHarmsNothingWhenItThaws(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, testdb.Postgres(t))
	load := startLoad(t, nodes...)
	load.awaitPublishes(300)
	load.aim(nodes[1:]...)
	load.awaitPublishes(50)
	expect.NoError(t, nodes[0].command.Process.Signal(syscall.SIGSTOP))
	load.awaitPublishes(300)
	load.resting.Store(true)
	load.awaitDeliveries()

	load.resting.Store(false)
	load.aim(nodes...)
	expect.NoError(t, nodes[0].command.Process.Signal(syscall.SIGCONT))
	awaitBalance(t, nodes...)
	load.awaitPublishes(300)
	load.finish(nodes[0])
}

func TestARollingRestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	nodes := startCluster(t, database)
	load := startLoad(t, nodes...)
	for i := range nodes {
		load.awaitPublishes(200)
		nodes[i].stop()
		// The node is gone from the table at once, and not when its lease runs out.
		testdb.Exec(t, database.URL, "DO $$ BEGIN ASSERT (SELECT COUNT(*) FROM nodes) = 2; END $$")
		nodes[i] = serve(t, database)
		load.aim(nodes...)
	}
	awaitBalance(t, nodes...)
	expect.Equal(t, load.finish(nodes[0]), 0)
}

func TestWhileTheDatabaseIsDownNothingIsAcknowledged(t *testing.T) {
	t.Parallel()
	postgres, err := pgserver.New("fsync=off", "synchronous_commit=off") // which Arauto must override, or the crash loses events
	testdb.Require(t, err)
	t.Cleanup(func() { expect.NoError(t, postgres.Close()) })
	nodes := startCluster(t, testdb.Database{URL: postgres.URL})
	load := startLoad(t, nodes...)
	for range 2 {
		load.awaitPublishes(300)
		postgres.Crash()
		for _, node := range nodes {
			refusal := node.With("Arauto-Org", "a").Call(503, "POST /v1/events", `{"type":"a","data":1}`)
			expect.Equal(t, refusal.Header.Get("Retry-After"), "1")
			node.Call(503, "GET /readyz")
			node.Get("/healthz")
		}
		expect.NoError(t, postgres.Start())
	}
	load.awaitPublishes(300)
	nodes[0].Get("/readyz")
	load.finish(nodes[0])
}

func TestAClusterWorksThroughPgBouncer(t *testing.T) {
	t.Parallel()
	bouncer, err := pgserver.NewBouncer(testdb.Postgres(t).URL)
	testdb.Require(t, err)
	t.Cleanup(func() { expect.NoError(t, bouncer.Close()) })
	nodes := startCluster(t, testdb.Database{URL: bouncer.URL})
	load := startLoad(t, nodes...)
	load.awaitPublishes(500)
	expect.Equal(t, load.finish(nodes[0]), 0)
	expectLongPollAcross(t, nodes[0].NewOrg("polled"), nodes[1])
	for _, node := range nodes {
		expect.Lacks(t, node.stderr.String(), "level=ERROR")
	}
}

func expectLongPollAcross(t *testing.T, org *testbed.Caller, other *node) {
	t.Helper()
	for cursor, round := "", 0; round < 5; round++ {
		var polling errgroup.Group
		var answer *testbed.Response
		polling.Go(func() (err error) {
			answer, err = org.At(other.URL).Try("GET /v1/webhook-events?wait=30&cursor="+cursor, "")
			return err
		})
		org.At(other.URL).Get("/v1/webhooks") // which gives the poll time to start waiting
		id := org.Publish("a")
		expect.NoError(t, polling.Wait())
		cursor = answer.Has("data.*.id", id).Field("next_cursor")
	}
}

func TestWhatOneNodeDoesHoldsOnTheOthers(t *testing.T) {
	t.Parallel()
	box, receiver := testbed.NewMailbox(t, "plain"), testbed.NewReceiver(t)
	nodes := startCluster(t, testdb.Postgres(t), "--api-requests-per-minute=10", "--smtp-url=smtp://"+box.Address, "--mail-from=a@example.com", "--retention=5s")
	acme := nodes[0].NewOrg("acme")
	expectLongPollAcross(t, acme, nodes[1])

	key := acme.NewKey("admin", "webhooks:manage")
	for i := range 10 {
		expect.Equal(t, key.At(nodes[i%3].URL).Get("/v1/webhooks").Header.Get("X-RateLimit-Remaining"), strconv.Itoa(9-i))
	}
	for _, node := range nodes {
		key.At(node.URL).Call(429, "GET /v1/webhooks")
	}
	acme.Call(204, "DELETE /v1/keys/"+acme.Get("/v1/keys").Field("data.0.id"))
	for _, node := range nodes {
		key.At(node.URL).Call(401, "GET /v1/webhooks")
	}

	ids := make([]string, 21)
	var publishers errgroup.Group
	for i := range ids {
		publishers.Go(func() error {
			answer, err := acme.At(nodes[i%3].URL).With("Idempotency-Key", "k").Try("POST /v1/events", `{"type":"once","data":1}`)
			if err == nil {
				ids[i] = answer.Field("id")
			}
			return err
		})
	}
	expect.NoError(t, publishers.Wait())
	acme.Get("/v1/webhook-events?type=once").Has("data.*.id", strings.Join(slices.Compact(ids), " "))

	nodes[0].Call(200, "PATCH /v1/orgs/acme", `{"admin_emails":["ana@example.com"]}`)
	receiver.SetStatus(410)
	for range 8 {
		acme.NewWebhook(receiver.URL)
	}
	pending := acme.Publish("gone")
	messages := map[string]bool{}
	for range 8 {
		messages[box.Next().Header.Get("Message-ID")] = true
	}
	expect.Equal(t, len(messages), 8)

	// Retention has deleted the finished event once its id is free again, and kept the one still owed.
	testbed.Eventually(t, "retention has run", func() bool {
		answer, err := acme.Try("POST /v1/events", `{"id":"`+ids[0]+`","type":"other","data":2}`)
		return err == nil && answer.Status == 202
	})
	acme.Call(409, "POST /v1/events", `{"id":"`+pending+`","type":"other","data":2}`)
}
