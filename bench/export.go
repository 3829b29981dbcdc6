package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
)

// export times events of org 1 while org 2 is exported.
func (b *benchmark) export(ctx context.Context) ([]measurement, error) {
	stored := b.scaled(500_000)
	return measure(ctx, b, setup{orgs: 2}, func(e *environment) ([]measurement, error) {
		if _, err := e.rate(ctx, load{events: stored, skip: 1, orgs: 1, batch: 100, keyed: true}); err != nil {
			return nil, err
		}
		return b.timeExport(ctx, e, stored)
	})
}

func (b *benchmark) timeExport(ctx context.Context, e *environment, stored int) ([]measurement, error) {
	idle, err := e.pacedLatencies(ctx, 1, b.scaled(1000))
	if err != nil {
		return nil, err
	}
	memoryBefore, err := e.memoryMiB(residentAnonymous)
	if err != nil {
		return nil, err
	}

	// The group's context ends when the export does, even after a success.
	var took time.Duration
	exporting, exportCtx := errgroup.WithContext(ctx)
	exporting.Go(func() error {
		began := time.Now()
		summary, err := e.api.ExportOrg(exportCtx, "2", io.Discard)
		if err != nil {
			return fmt.Errorf("export the org: %w", err)
		}
		took = time.Since(began)
		if summary.Counts["event"] != int64(stored) || summary.Counts["delivery"] != int64(stored) {
			return fmt.Errorf("the export of %d events has these lines: %v", stored, summary.Counts)
		}
		return nil
	})
	exported := make(chan error, 1)
	go func() { exported <- exporting.Wait() }()

	// Each round takes a tenth of a second, and ends with a reading of the memory.
	const eventsInRound = 10
	var during []float64
	mostMemory := 0.0
	for exportCtx.Err() == nil {
		latencies, err := e.pacedLatencies(ctx, 1, eventsInRound)
		if err != nil {
			return nil, err
		}
		during = append(during, latencies...)

		memory, err := e.memoryMiB(residentAnonymous)
		if err != nil {
			return nil, err
		}
		mostMemory = max(mostMemory, memory)
	}
	if err := <-exported; err != nil {
		return nil, err
	}

	return append(compareLatencies(during, "no export", idle),
		measurement{Name: "seconds", Value: took.Seconds()},
		measurement{Name: "most MiB of its own", Value: mostMemory, Against: "before", Baseline: memoryBefore},
	), nil
}
