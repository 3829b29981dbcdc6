package dispatch_test

import (
	"cmp"
	"flag"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "the model test's first seed")
	seeds         = flag.Uint64("seeds", 2, "how many seeds the model test runs on SQLite")
	postgresSeeds = flag.Uint64("postgres-seeds", 1, "how many seeds the model test runs on PostgreSQL")
)

// TestModel does random things to the real store and dispatcher for simulated weeks. It checks every
// request against the model as it arrives, and between steps checks that none is late and that the log agrees.
func TestModel(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates weeks")
	}
	spec := profile.Spec{
		RetrySchedule:       new([]string),
		Jitter:              new(modelJitter),
		PauseAfterFailures:  new(modelPauseAfterFailures),
		PauseAfterExhausted: new(modelPauseAfterExhausted),
	}
	for _, delay := range modelSchedule {
		*spec.RetrySchedule = append(*spec.RetrySchedule, delay.String())
	}
	simulate := func(kind string, open func(*testing.T) testdb.Database, seed uint64) {
		t.Run(fmt.Sprint(kind, "/seed ", seed), func(t *testing.T) {
			t.Parallel()
			inWorldOn(t, open(t), spec, func(w *world) {
				s := &simulation{
					world:   w,
					seed:    seed,
					random:  rand.New(rand.NewPCG(seed, 0)),
					failing: map[*modelWebhook]float64{},
				}
				w.handle(s.receive)
				defer s.report()
				for time.Since(w.start) < 21*24*time.Hour && !t.Failed() {
					s.step()
				}
				s.locked(s.cancelSchedules)
				s.checkLastStatesArrive()
				s.pass(time.Millisecond) // so that the last step's requests do not race with the stop
			})
		})
	}
	for seed := range *seeds {
		simulate("sqlite", testdb.SQLite, *firstSeed+seed)
	}
	for seed := range *postgresSeeds {
		simulate("postgres", testdb.Postgres, *firstSeed+seed)
	}
}

type simulation struct {
	*world
	seed   uint64
	random *rand.Rand

	// state guards the rest. A step holds it from its call until the model has followed.
	state    sync.Mutex
	webhooks []*modelWebhook
	// failing is the share of requests that each webhook's receiver fails at present.
	failing   map[*modelWebhook]float64
	held      bool
	requests  int
	story     []string
	schedules modelSchedules
	// While outcomes cannot be stored, they collect in unstored. Until they are all stored, their effects on a whole
	// webhook do not apply yet.
	outcomesFail, outcomesLag bool
	unstored                  []*modelAttempt
}

// tell adds a line to the story that is printed after a fault.
func (s *simulation) tell(format string, values ...any) {
	s.story = append(s.story, fmt.Sprint(time.Since(s.start), " ", fmt.Sprintf(format, values...)))
}

func (s *simulation) report() {
	s.stopSender()
	s.state.Lock()
	defer s.state.Unlock()
	s.t.Logf("%d requests to %d webhooks", s.requests, len(s.webhooks))
}

// fault fails the test, and prints the end of a webhook's story. Only the first fault is reported.
func (s *simulation) fault(w *modelWebhook, format string, values ...any) {
	if s.t.Failed() {
		return
	}
	name, _, _ := strings.Cut(w.host, ".")
	story := slices.DeleteFunc(slices.Clone(s.story), func(line string) bool {
		return !strings.Contains(line, " "+name+".") && !strings.Contains(line, " all:")
	})
	const shownLines = 25
	recent := strings.Join(story[max(0, len(story)-shownLines):], "\n")
	fault := fmt.Sprintf("%s %s (%s): %s", time.Since(s.start), name, w.ordering, fmt.Sprintf(format, values...))
	command := fmt.Sprintf("go test ./internal/engine/dispatch -run TestModel -seed %d -seeds 1", s.seed)
	s.t.Errorf("%s\n%s\nRun it again with: %s", recent, fault, command)
}

// between returns a random duration in whole microseconds, as they are stored. Each order of magnitude is equally
// likely.
func between(random *rand.Rand, least, most time.Duration) time.Duration {
	factor := math.Pow(float64(most)/float64(least), random.Float64())
	return time.Duration(float64(least) * factor).Truncate(time.Microsecond)
}

func oneOf[Choice any](random *rand.Rand, choices ...Choice) Choice {
	return choices[random.IntN(len(choices))]
}

func (s *simulation) receive(response http.ResponseWriter, got arrival) {
	attempt, took := s.arrive(got)
	if attempt == nil {
		return
	}
	time.Sleep(took - time.Nanosecond) // so that the model is ahead of a timeout
	s.state.Lock()
	s.tell("%s: sequence %d gets the status %d, Retry-After %s", attempt.webhook.host, attempt.deliveries[0].sequence,
		attempt.status, attempt.retryAfter)
	if s.outcomesFail {
		s.unstored = append(s.unstored, attempt)
	} else {
		attempt.settle()
	}
	s.state.Unlock()
	time.Sleep(time.Nanosecond)
	if attempt.status == 0 {
		time.Sleep(time.Millisecond)
		return
	}
	if attempt.retryAfter > 0 {
		response.Header().Set("Retry-After", strconv.Itoa(int(attempt.retryAfter.Seconds())))
	}
	response.WriteHeader(attempt.status)
}

// arrive checks a request against the model. It returns the attempt and its duration, or nil for an unknown delivery.
func (s *simulation) arrive(got arrival) (*modelAttempt, time.Duration) {
	s.state.Lock()
	defer s.state.Unlock()
	var number int
	_, _ = fmt.Sscanf(got.host, "w%d.", &number)
	w := s.webhooks[number]
	now := time.Now()
	sequences := cmp.Or(got.header.Get("X-KB-Sequence"), jsonpath.Field(got.body, "events.*.sequence"))
	s.tell("%s: sequence %s arrives", got.host, sequences)
	s.requests++
	w.releaseStraysIfRunning(now)
	if w.sendsProbe(now) {
		w.releaseStrays() // The runner has read the queue for this probe.
	}

	var sent []*modelDelivery
	var fault string
	for text := range strings.FieldsSeq(sequences) {
		sequence, _ := strconv.Atoi(text)
		if sequence < 1 || sequence > len(w.deliveries) {
			s.fault(w, "sequence %d arrived, and was never owed", sequence)
			return nil, 0
		}
		fault = cmp.Or(fault, w.laneObstacle(w.deliveries[sequence-1], now, sent...))
		sent = append(sent, w.deliveries[sequence-1])
	}
	fault = cmp.Or(fault, w.faultIn(got, sent, now))
	if !s.outcomesLag || w.ordering == hook.Strict {
		fault = cmp.Or(fault, w.stopObstacle(now))
	}
	if fault != "" {
		s.fault(w, "sequence %s arrived, but %s", sequences, fault)
	}

	// Requests of one instant come in any order, so each has its own random numbers.
	name := fnv.New64a()
	_, _ = fmt.Fprint(name, number, sequences, sent[0].attempts)
	return s.startAttempt(w, sent, now, rand.New(rand.NewPCG(s.seed, name.Sum64())))
}

// startAttempt chooses the response to a request, and how long it takes.
func (s *simulation) startAttempt(
	w *modelWebhook, sent []*modelDelivery, now time.Time, random *rand.Rand,
) (*modelAttempt, time.Duration) {
	attempt := &modelAttempt{
		webhook:    w,
		deliveries: sent,
		manual:     sent[0].redeliveries > 0 && !w.sendsProbe(now),
		probe:      w.sendsProbe(now),
		status:     oneOf(random, 200, 204),
	}
	took := between(random, 50*time.Millisecond, 9*time.Second)
	if random.Float64() < s.failing[w] {
		rarelyGone := oneOf(random, 500, 500, 410)
		attempt.status = oneOf(random, 500, 500, 500, 500, 500, 500, 404, 400, 413, 302, 0, 0, 429, 503, rarelyGone)
	}
	if len(sent) > 1 && random.IntN(4) == 0 {
		attempt.status = oneOf(random, http.StatusRequestEntityTooLarge, http.StatusBadRequest)
	}
	switch attempt.status {
	case 0:
		took = 10 * time.Second
	case 429, 503:
		attempt.retryAfter = between(random, 100*time.Millisecond, 100*time.Hour).Truncate(time.Second)
	}
	attempt.endedAt = now.Add(took)
	w.lastSentAt = now
	w.inFlight = append(w.inFlight, attempt)
	return attempt, took
}

// step lets some time pass, checks the model, and then does one random thing.
func (s *simulation) step() {
	s.pass(between(s.random, 10*time.Millisecond, 16*time.Hour))
	s.locked(s.audit)
	s.finishAutoResumes()
	s.stepSchedules()

	roll := s.random.IntN(100)
	switch {
	case roll < 2:
		s.restart(false)
	case roll < 4:
		s.restart(true)
	case roll < 7:
		s.failOutcomes()
	case roll < 8:
		s.breakTable("deliveries")
		s.locked(func() { s.publishSome(true) })
		s.fixTable()
	case roll < 30 && s.held:
		s.locked(func() { s.hold(s.webhooks[0]) })
	case roll < 14:
		s.locked(func() { s.publishSome(false) })
		s.pass(between(s.random, 10*time.Millisecond, time.Second))
		s.locked(s.disturbBatches)
	case roll < 45:
		s.locked(func() { s.publishSome(false) })
	default:
		s.locked(s.manage)
	}
}

func (s *simulation) locked(work func()) {
	s.state.Lock()
	defer s.state.Unlock()
	work()
}

func (s *simulation) live() []*modelWebhook {
	return slices.DeleteFunc(slices.Clone(s.webhooks), func(w *modelWebhook) bool { return w.deleted })
}

func (s *simulation) audit() {
	for _, w := range s.live() {
		w.releaseStraysIfRunning(time.Now())
		if late := w.overdue(time.Now()); late != nil {
			s.fault(w, "sequence %d is overdue", late.sequence)
		}
	}
	if len(s.webhooks) > 0 {
		s.compare(oneOf(s.random, s.webhooks...))
	}
}

// compare checks what the API shows against the model.
func (s *simulation) compare(w *modelWebhook) {
	if w.deleted {
		return
	}
	queue := s.queue(&hook.Webhook{ID: w.id})
	pending := 0
	for _, d := range w.deliveries {
		if d.status == hook.Pending {
			pending++
		}
	}
	got := fmt.Sprintln(queue.Status, queue.Reason, queue.Pending, queue.LastSequence)
	want := fmt.Sprintln(w.status, w.reason, pending, len(w.deliveries))
	if got != want {
		s.fault(w, "status, reason, pending and last sequence are %sand should be %s", got, want)
		return
	}
	for _, stored := range s.log(&hook.Webhook{ID: w.id}) {
		s.compareSuperseded(w, stored)
		if d := w.deliveries[stored.Sequence-1]; stored.Status != d.status || len(stored.History) != d.attempts {
			s.fault(w, "sequence %d is %s after %d attempts, and should be %s after %d", d.sequence, stored.Status,
				len(stored.History), d.status, d.attempts)
		}
	}
}

// breakTable makes the database fail every write of new "deliveries", or of "attempts".
func (s *simulation) breakTable(table string) {
	trigger := "CREATE TRIGGER broken BEFORE INSERT ON deliveries FOR EACH ROW"
	if table == "attempts" {
		trigger = "CREATE TRIGGER broken BEFORE UPDATE ON deliveries FOR EACH ROW WHEN (new.attempts > old.attempts)"
	}
	if s.database.URL == "" {
		s.database.Exec(s.t, trigger+" BEGIN SELECT RAISE(ABORT, 'a fault'); END")
	} else {
		s.database.Exec(s.t,
			"CREATE OR REPLACE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
		s.database.Exec(s.t, trigger+" EXECUTE FUNCTION fault()")
	}
	s.locked(func() {
		s.tell("all: writes to %s fail", table)
		s.outcomesFail = table == "attempts"
	})
}

func (s *simulation) fixTable() {
	statement := "DROP TRIGGER broken"
	if s.database.URL != "" {
		statement += " ON deliveries"
	}
	s.database.Exec(s.t, statement)
	s.locked(func() {
		s.tell("all: writes work again")
		s.outcomesFail = false
	})
}

// failOutcomes keeps outcomes from being stored for a while, during which publishing must go on.
func (s *simulation) failOutcomes() {
	restoreAutoResume := s.suspendAutoResume()
	defer restoreAutoResume()

	s.breakTable("attempts")
	s.locked(func() { s.publishSome(false) })
	s.pass(between(s.random, time.Second, 2*time.Minute))
	var lagged []*modelAttempt
	s.locked(func() {
		lagged = s.unstored
		s.unstored = nil
		s.outcomesLag = true
		for _, attempt := range lagged {
			attempt.settle()
		}
	})
	s.fixTable()
	s.pass(2 * time.Second)
	s.locked(func() {
		s.outcomesLag = false
		// Several lanes' outcomes were stored in no set order, on which the counts depend.
		for _, attempt := range lagged {
			if w := attempt.webhook; w.ordering != hook.Strict && !w.deleted {
				q := s.queue(&hook.Webhook{ID: w.id})
				w.status = q.Status
				w.reason = q.Reason
				w.failures = q.Failures
				w.exhaustions = q.Exhaustions
				w.lastCountedAt = q.LastCountedAt
				w.lastSuccessAt = q.LastSuccessAt
			}
		}
	})
}

// restart stops and starts the sender. With crash, the outcomes of the requests in flight are lost, as after a kill.
func (s *simulation) restart(crash bool) {
	s.locked(func() { s.publishSome(false) })
	s.pass(between(s.random, 10*time.Millisecond, 10*time.Second))
	if crash {
		s.breakTable("attempts")
	}
	s.locked(s.stopSchedules)
	s.stopSender()
	s.pass(between(s.random, time.Second, 24*time.Hour))
	if crash {
		s.fixTable()
	}
	s.locked(func() {
		s.tell("all: the server starts again")
		for _, attempt := range s.unstored {
			attempt.land()
			attempt.leaveStrays()
			attempt.webhook.lastSentAt = time.Time{}
		}
		s.unstored = nil
		for _, w := range s.webhooks {
			expect.Equal(s.t, len(w.inFlight), 0)
		}
		s.startSchedules()
	})
	s.startSender()
}
