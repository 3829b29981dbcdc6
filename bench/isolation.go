package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/client"
)

// This file has the scenarios in which healthy orgs share the server with hung receivers, a flood or a large job.

func (b *benchmark) hang(ctx context.Context) ([]measurement, error) {
	const timeout = time.Minute
	hanging := b.scaled(1000)
	healthy := b.mainWorkload()
	healthy.setup.config = fmt.Sprintf("profiles.sursa.timeout = %q", timeout)
	baseline, err := b.rate(ctx, healthy)
	if err != nil {
		return nil, err
	}

	return measure(ctx, b, healthy.setup, func(e *environment) ([]measurement, error) {
		hung := newHungReceiver()
		defer hung.close()
		if _, err := e.register(ctx, healthy.setup.orgs+1, hanging, hung.server.URL); err != nil {
			return nil, err
		}

		began := time.Now()
		if err := e.publish(ctx, load{events: 3 * hanging, skip: healthy.setup.orgs, orgs: hanging}); err != nil {
			return nil, err
		}
		if err := awaitCount(ctx, hanging, func() int { return int(hung.requests.Load()) }); err != nil {
			return nil, err
		}
		rate, err := e.rate(ctx, healthy.load)
		if err != nil {
			return nil, err
		}
		if time.Since(began) > timeout {
			return nil, errors.New("the hung requests timed out before the measurement ended")
		}
		return []measurement{{Name: eventsPerSecond, Value: rate, Against: "none hanging", Baseline: baseline}}, nil
	})
}

// flood measures the latency of org 1 while every publisher sends to org 2 as fast as it can. The flood uses one event
// per request at first, and then batches.
func (b *benchmark) flood(ctx context.Context) ([]measurement, error) {
	floods := []struct {
		suffix string
		batch  int
	}{
		{", flooded an event a request", 0},
		{", flooded in batches", 100},
	}
	events := b.scaled(500)

	return measure(ctx, b, setup{orgs: 2}, func(e *environment) ([]measurement, error) {
		idle, err := e.pacedLatencies(ctx, 1, events)
		if err != nil {
			return nil, err
		}

		var measurements []measurement
		for _, flood := range floods {
			during, floodRate, err := e.latenciesInFlood(ctx, events, flood.batch)
			if err != nil {
				return nil, err
			}
			measurements = append(measurements, measurement{Name: "accepted/s" + flood.suffix, Value: floodRate})
			for _, latency := range compareLatencies(during, "no flood", idle) {
				latency.Name += flood.suffix
				measurements = append(measurements, latency)
			}
		}

		// The scenario does not wait for the flood's backlog, so it checks only what has arrived.
		if err := e.checkOrder(); err != nil {
			return nil, err
		}
		return measurements, nil
	})
}

// latenciesInFlood times events of org 1 while org 2 floods. It also returns the flood's accepted events a second.
func (e *environment) latenciesInFlood(ctx context.Context, events, batch int) ([]float64, float64, error) {
	var stop atomic.Bool
	var flooding errgroup.Group
	var accepted int
	began := time.Now()
	flooding.Go(func() error {
		var err error
		accepted, err = e.publishUntil(ctx, load{events: math.MaxInt32, skip: 1, orgs: 1, batch: batch}, &stop)
		return err
	})

	latencies, quietErr := e.pacedLatencies(ctx, 1, events)
	stop.Store(true)
	floodErr := flooding.Wait()
	if err := errors.Join(quietErr, floodErr); err != nil {
		return nil, 0, err
	}
	return latencies, float64(accepted) / time.Since(began).Seconds(), nil
}

// cancel times events of org 1 while a job cancels the backlog of org 2.
func (b *benchmark) cancel(ctx context.Context) ([]measurement, error) {
	pending := b.scaled(1_000_000)
	return measure(ctx, b, setup{orgs: 2}, func(e *environment) ([]measurement, error) {
		if _, err := e.api.WithOrg("2").StartHold(ctx, ""); err != nil {
			return nil, fmt.Errorf("start the hold: %w", err)
		}
		if err := e.publish(ctx, load{events: pending, skip: 1, orgs: 1, batch: 100}); err != nil {
			return nil, err
		}
		return b.timeCancelJob(ctx, e, pending)
	})
}

func (b *benchmark) timeCancelJob(ctx context.Context, e *environment, pending int) ([]measurement, error) {
	idle, err := e.pacedLatencies(ctx, 1, b.scaled(1000))
	if err != nil {
		return nil, err
	}
	memoryBefore, err := e.memoryMiB(residentAnonymous)
	if err != nil {
		return nil, err
	}

	noisy := e.api.WithOrg("2")
	began := time.Now()
	job, err := noisy.StartJob(ctx, client.NewJob{Action: "cancel", Filter: client.JobFilter{Types: []string{"order.*"}}})
	if err != nil {
		return nil, fmt.Errorf("start the job: %w", err)
	}

	var during []float64
	mostMemory := 0.0
	for job.Status == "running" {
		latencies, err := e.pacedLatencies(ctx, 1, b.scaled(100))
		if err != nil {
			return nil, err
		}
		during = append(during, latencies...)

		memory, err := e.memoryMiB(residentAnonymous)
		if err != nil {
			return nil, err
		}
		mostMemory = max(mostMemory, memory)

		job, err = noisy.Job(ctx, job.ID)
		if err != nil {
			return nil, fmt.Errorf("read the job: %w", err)
		}
	}
	if job.Done != int64(pending) {
		return nil, fmt.Errorf("the job cancelled %d of %d deliveries", job.Done, pending)
	}

	return append(compareLatencies(during, "no job", idle),
		measurement{Name: "seconds", Value: job.EndedAt.Sub(began).Seconds()},
		measurement{Name: "most MiB of its own", Value: mostMemory, Against: "before", Baseline: memoryBefore},
	), nil
}
