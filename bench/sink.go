package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// sink is the receiver of every webhook. A request's path is its webhook's number.
type sink struct {
	setup     setup
	receivers *httptest.Server
	// lastSequences has the last sequence that arrived in each lane.
	lastSequences []atomic.Int64
	arrived       atomic.Int64
	outOfOrder    atomic.Int64

	// The sink records latencies for the webhooks whose number is below timedWebhooks.
	timedWebhooks atomic.Int64
	mu            sync.Mutex
	latencies     []float64 // in milliseconds
}

func newSink(s setup) *sink {
	webhooks := s.orgs*s.webhooksPerOrg() + s.importedOrgs*webhooksPerImportedOrg
	made := &sink{setup: s, lastSequences: make([]atomic.Int64, max(objects, webhooks))}
	made.receivers = httptest.NewUnstartedServer(made)
	if s.https {
		made.receivers.StartTLS()
	} else {
		made.receivers.Start()
	}
	return made
}

func (s *sink) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	webhook, _ := strconv.ParseInt(request.URL.Path[1:], 10, 64)
	isTimed := webhook < s.timedWebhooks.Load()

	// Buffer the body only if it is needed, to leave more CPU time for the server.
	var body []byte
	if isTimed || s.setup.byObject || s.setup.batch > 0 {
		body, _ = io.ReadAll(request.Body)
	} else {
		_, _ = io.Copy(io.Discard, request.Body)
	}
	if isTimed {
		s.keepLatency(time.Since(time.Unix(0, numberAfter(body, sentFieldPrefix))))
	}
	time.Sleep(s.setup.responseDelay)

	lane := webhook
	if s.setup.byObject {
		lane = numberAfter(body, objectMark)
	}
	sequences := request.Header.Values("X-Kb-Sequence")
	if s.setup.batch > 0 {
		sequences = append(sequences, sequencesInBatch(body)...)
	}
	for _, text := range sequences {
		sequence, _ := strconv.ParseInt(text, 10, 64)
		previous := s.lastSequences[lane].Swap(sequence)
		if previous >= sequence {
			s.outOfOrder.Add(1)
		}
		s.arrived.Add(1)
	}
	w.WriteHeader(http.StatusNoContent)
}

// sequencesInBatch returns the sequence of each event in a batch. To avoid parsing JSON, it relies on the sequence
// being the field just before the body.
func sequencesInBatch(batch []byte) []string {
	var sequences []string
	for piece := range bytes.SplitSeq(batch, []byte(`,"body":`)) {
		isLast := bytes.HasSuffix(piece, []byte("]}"))
		if !isLast {
			start := bytes.LastIndexByte(piece, ':') + 1
			sequences = append(sequences, string(piece[start:]))
		}
	}
	return sequences
}

// numberAfter returns the number between a mark and the next quote, or 0.
func numberAfter(body []byte, mark string) int64 {
	_, rest, _ := bytes.Cut(body, []byte(mark))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	number, _ := strconv.ParseInt(string(digits), 10, 64)
	return number
}

func (s *sink) keepLatency(latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latencies = append(s.latencies, milliseconds(latency))
}

// takeLatencies waits until count latencies have been recorded, and then removes and returns them.
func (s *sink) takeLatencies(ctx context.Context, count int) ([]float64, error) {
	var taken []float64
	err := awaitCount(ctx, count, func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		taken = append(taken, s.latencies...)
		s.latencies = nil
		return len(taken)
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// await waits until a total number of deliveries has arrived, and checks their order.
func (s *sink) await(ctx context.Context, total int) error {
	waitErr := awaitCount(ctx, total, func() int { return int(s.arrived.Load()) })
	if err := s.checkOrder(); err != nil { // This is the more useful error if there are two.
		return err
	}
	return waitErr
}

func (s *sink) checkOrder() error {
	if count := s.outOfOrder.Load(); count > 0 {
		return fmt.Errorf("%d deliveries arrived twice or out of order", count)
	}
	return nil
}

// awaitCount returns once a count of deliveries has reached total. It gives up if the count stops rising.
func awaitCount(ctx context.Context, total int, count func() int) error {
	const stallTimeout, interval = 30 * time.Second, 2 * time.Millisecond
	seen := 0
	seenAt := time.Now()
	for seen < total {
		current := count()
		if current > seen {
			seen = current
			seenAt = time.Now()
		} else if time.Since(seenAt) > stallTimeout || ctx.Err() != nil {
			return fmt.Errorf("only %d of %d deliveries arrived", seen, total)
		}
		time.Sleep(interval)
	}
	return nil
}

func milliseconds(span time.Duration) float64 {
	return span.Seconds() * 1000
}

// hungReceiver reads each request and then does not respond until it is released.
type hungReceiver struct {
	server   *httptest.Server
	requests atomic.Int64
	release  chan struct{}
}

func newHungReceiver() *hungReceiver {
	h := &hungReceiver{release: make(chan struct{})}
	h.server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		h.requests.Add(1)
		<-h.release
	}))
	return h
}

// close lets the hanging requests succeed, and waits for them.
func (h *hungReceiver) close() {
	close(h.release)
	h.server.Close()
}

// abort closes the connections, so that the sender does not continue to deliver a large backlog.
func (h *hungReceiver) abort() {
	close(h.release)
	h.server.CloseClientConnections()
	_ = h.server.Listener.Close()
}
