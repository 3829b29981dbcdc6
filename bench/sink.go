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

// sink is every receiver. The path is the webhook's number.
type sink struct {
	setup     setup
	receivers *httptest.Server
	// sequences has the last seen in each lane.
	sequences           []atomic.Int64
	arrived, outOfOrder atomic.Int64

	// timed is how many of the first webhooks have their latencies kept.
	timed     atomic.Int64
	mu        sync.Mutex
	latencies []float64 // in milliseconds
}

func newSink(s setup) *sink {
	made := &sink{setup: s, sequences: make([]atomic.Int64, max(objects, s.orgs*max(1, s.perOrg)))}
	if made.receivers = httptest.NewUnstartedServer(made); s.https {
		made.receivers.StartTLS()
	} else {
		made.receivers.Start()
	}
	return made
}

func (s *sink) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	lane, _ := strconv.ParseInt(request.URL.Path[1:], 10, 64)
	var body []byte
	if timed := lane < s.timed.Load(); timed || s.setup.byObject || s.setup.batch > 0 {
		if body, _ = io.ReadAll(request.Body); s.setup.byObject {
			lane = numberAfter(body, objectMark)
		}
		if timed {
			s.mu.Lock()
			s.latencies = append(s.latencies, milliseconds(time.Since(time.Unix(0, numberAfter(body, sentMark)))))
			s.mu.Unlock()
		}
	}
	_, _ = io.Copy(io.Discard, request.Body)
	time.Sleep(s.setup.answerAfter)
	sequences := request.Header.Values("X-Kb-Sequence")
	for rest := range bytes.SplitSeq(body, []byte(`,"body":`)) {
		if s.setup.batch > 0 && !bytes.HasSuffix(rest, []byte("]}")) {
			sequences = append(sequences, string(rest[bytes.LastIndexByte(rest, ':')+1:]))
		}
	}
	for _, text := range sequences {
		if sequence, _ := strconv.ParseInt(text, 10, 64); s.sequences[lane].Swap(sequence) >= sequence {
			s.outOfOrder.Add(1)
		}
		s.arrived.Add(1)
	}
	w.WriteHeader(http.StatusNoContent)
}

func numberAfter(body []byte, mark string) int64 {
	_, rest, _ := bytes.Cut(body, []byte(mark))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	number, _ := strconv.ParseInt(string(digits), 10, 64)
	return number
}

func milliseconds(span time.Duration) float64 { return span.Seconds() * 1000 }

// poll returns once progress has reached a total, and gives up if it stands still.
func poll(ctx context.Context, total int, progress func() int) error {
	const patience = 30 * time.Second
	for seen, seenAt := 0, time.Now(); seen < total; time.Sleep(2 * time.Millisecond) {
		if now := progress(); now > seen {
			seen, seenAt = now, time.Now()
		} else if time.Since(seenAt) > patience || ctx.Err() != nil {
			return fmt.Errorf("only %d of %d deliveries arrived", seen, total)
		}
	}
	return nil
}

func (s *sink) await(ctx context.Context, total int) error {
	err := poll(ctx, total, func() int { return int(s.arrived.Load()) })
	if count := s.outOfOrder.Load(); count > 0 {
		return fmt.Errorf("%d deliveries arrived twice or out of order", count)
	}
	return err
}

// takeLatencies waits for a number of them, and starts afresh.
func (s *sink) takeLatencies(ctx context.Context, count int) (taken []float64, _ error) {
	err := poll(ctx, count, func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		taken, s.latencies = append(taken, s.latencies...), nil
		return len(taken)
	})
	return taken, err
}
