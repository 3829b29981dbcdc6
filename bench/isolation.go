package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

func (l *lab) hang(ctx context.Context) ([]figure, error) {
	healthy, hanging := l.mainTrial(), l.scaled(1000)
	const timeout = time.Minute
	healthy.config = fmt.Sprintf("profiles.sursa.timeout = %q", timeout)
	alone, err := l.rate(ctx, healthy)
	if err != nil {
		return nil, err
	}
	return measure(ctx, l, healthy.setup, func(r *rig) ([]figure, error) {
		var held atomic.Int64
		release := make(chan struct{})
		silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body)
			held.Add(1)
			<-release
		}))
		defer silent.Close()
		defer close(release)
		if _, err := r.register(ctx, healthy.orgs+1, hanging, 1, silent.URL, "strict"); err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := r.publish(ctx, load{events: 3 * hanging, skip: healthy.orgs, orgs: hanging}, nil); err != nil {
			return nil, err
		}
		if err := poll(ctx, hanging, func() int { return int(held.Load()) }); err != nil {
			return nil, err
		}
		rate, err := r.rate(ctx, healthy.load)
		if time.Since(began) > timeout {
			return nil, errors.New("the hung requests timed out before the end")
		}
		return []figure{{Name: eventsPerSecond, Value: rate, Against: "none hanging", Baseline: alone}}, err
	})
}

// flood has 64 publishers send to one org as fast as they can, an event a request and then in batches.
func (l *lab) flood(ctx context.Context) ([]figure, error) {
	return measure(ctx, l, setup{orgs: 2}, func(r *rig) (figures []figure, _ error) {
		events := l.scaled(500)
		idle, err := r.pacedLatencies(ctx, 1, events)
		if err != nil {
			return nil, err
		}
		for i, name := range []string{", flooded an event a request", ", flooded in batches"} {
			var stop atomic.Bool
			flooded := make(chan error)
			began, acknowledged := time.Now(), 0
			go func() {
				var err error
				acknowledged, err = r.publish(ctx, load{events: math.MaxInt32, skip: 1, orgs: 1, batch: 100 * i}, &stop)
				flooded <- err
			}()
			during, err := r.pacedLatencies(ctx, 1, events)
			stop.Store(true)
			if err := errors.Join(err, <-flooded); err != nil {
				return nil, err
			}
			figures = append(figures, figure{Name: "accepted/s" + name, Value: float64(acknowledged) / time.Since(began).Seconds()})
			for _, latency := range compareLatencies(during, "no flood", idle) {
				latency.Name += name
				figures = append(figures, latency)
			}
		}
		return figures, r.await(ctx, 0) // for the order: the flood's backlog is not waited for
	})
}

func (l *lab) cancel(ctx context.Context) ([]figure, error) {
	return measure(ctx, l, setup{orgs: 2}, func(r *rig) ([]figure, error) {
		noisy, pending := r.api.WithOrg("2"), l.scaled(1_000_000)
		_, holdErr := noisy.StartHold(ctx, "")
		_, publishErr := r.publish(ctx, load{events: pending, skip: 1, orgs: 1, batch: 100}, nil)
		idle, idleErr := r.pacedLatencies(ctx, 1, l.scaled(1000))
		before, memoryErr := r.residentMiB("RssAnon")
		began := time.Now()
		job, err := noisy.StartJob(ctx, client.NewJob{Action: "cancel", Filter: client.JobFilter{Types: []string{"order.*"}}})
		var during []float64
		peak := 0.0
		for err = errors.Join(holdErr, publishErr, idleErr, memoryErr, err); err == nil && job.Status == "running"; {
			some, latencyErr := r.pacedLatencies(ctx, 1, l.scaled(100))
			resident, memoryErr := r.residentMiB("RssAnon")
			job, err = noisy.Job(ctx, job.ID)
			during, peak, err = append(during, some...), max(peak, resident), errors.Join(latencyErr, memoryErr, err)
		}
		if err != nil {
			return nil, err
		} else if job.Done != int64(pending) {
			return nil, fmt.Errorf("the job cancelled %d of %d", job.Done, pending)
		}
		return append(compareLatencies(during, "no job", idle),
			figure{Name: "seconds", Value: job.EndedAt.Sub(began).Seconds()}, figure{Name: "most MiB of its own", Value: peak, Against: "before", Baseline: before}), nil
	})
}
