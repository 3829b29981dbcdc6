package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

const (
	broadcastName = "broadcast"
	// broadcastBytes is just under the size above which webhooks share one copy of an event's data.
	broadcastBytes = 60 << 10
	// broadcastTargetMiB is the most resident memory that the server should need, with the default --send-memory.
	broadcastTargetMiB = 450
)

// broadcast makes 100,000 webhooks due at the same moment, and measures the server's peak memory.
func (b *benchmark) broadcast(ctx context.Context) ([]measurement, error) {
	orgs := b.scaled(100_000 / webhooksPerImportedOrg)
	webhooks := orgs * webhooksPerImportedOrg

	return measure(ctx, b, setup{importedOrgs: orgs}, func(e *environment) ([]measurement, error) {
		if _, err := e.api.StartHold(ctx, ""); err != nil {
			return nil, fmt.Errorf("start the hold: %w", err)
		}
		log.Print("broadcasting")
		if err := e.broadcastToAll(ctx, orgs); err != nil {
			return nil, err
		}
		if early := e.arrived.Load(); early > 0 {
			return nil, fmt.Errorf("%d deliveries arrived under the hold", early)
		}
		peakUnderHold, err := e.memoryMiB(residentPeak)
		if err != nil {
			return nil, err
		}

		log.Print("releasing the hold")
		began := time.Now()
		if err := e.api.ReleaseHold(ctx); err != nil {
			return nil, fmt.Errorf("release the hold: %w", err)
		}
		if err := e.await(ctx, webhooks); err != nil {
			return nil, err
		}
		rate := float64(webhooks) / time.Since(began).Seconds()
		peak, err := e.memoryMiB(residentPeak)
		if err != nil {
			return nil, err
		}

		return []measurement{
			{Name: "peak MiB resident", Value: peak, Against: "target", Baseline: broadcastTargetMiB},
			{Name: "peak MiB resident, before the release", Value: peakUnderHold},
			{Name: "deliveries/s after the release", Value: rate},
		}, nil
	})
}

// broadcastToAll broadcasts one large event, and waits until every org has it.
func (e *environment) broadcastToAll(ctx context.Context, orgs int) error {
	// The data compresses well, which saves disk. In memory it has its full size.
	data := json.RawMessage(`"` + strings.Repeat("x", broadcastBytes-2) + `"`)
	job, err := e.api.Broadcast(ctx, client.NewEvent{Type: "terms.changed", Data: data})
	if err != nil {
		return fmt.Errorf("start the broadcast: %w", err)
	}

	for job.Status == "running" {
		time.Sleep(100 * time.Millisecond)
		job, err = e.api.Job(ctx, job.ID)
		if err != nil {
			return fmt.Errorf("read the broadcast's job: %w", err)
		}
	}
	if job.Done != int64(orgs) {
		return fmt.Errorf("the broadcast is %s after %d of %d orgs", job.Status, job.Done, orgs)
	}
	return nil
}
