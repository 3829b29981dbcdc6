package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

// This file has the scenarios that measure memory and disk as the number of webhooks or events grows.

func (b *benchmark) idle(ctx context.Context) ([]measurement, error) {
	return measure(ctx, b, setup{orgs: 100}, b.measureIdle)
}

func (b *benchmark) measureIdle(e *environment) ([]measurement, error) {
	busy, err := e.percentOfACore(b.scaledTime(10 * time.Second))
	if err != nil {
		return nil, err
	}
	resident, err := e.memoryMiB(residentNow)
	if err != nil {
		return nil, err
	}
	own, err := e.memoryMiB(residentAnonymous)
	if err != nil {
		return nil, err
	}
	return []measurement{
		{Name: "idle, MiB resident", Value: resident},
		{Name: "of which not the binary's own pages", Value: own},
		{Name: "idle, % of a core", Value: busy},
	}, nil
}

func (b *benchmark) many(ctx context.Context) ([]measurement, error) {
	w := b.mainWorkload()
	baseline, err := b.rate(ctx, w)
	if err != nil {
		return nil, err
	}

	w.setup.importedOrgs = b.scaled(20_000)
	return measure(ctx, b, w.setup, func(e *environment) ([]measurement, error) {
		measurements, err := b.measureIdle(e)
		if err != nil {
			return nil, err
		}
		rate, err := e.rate(ctx, w.load)
		if err != nil {
			return nil, err
		}
		return append(measurements,
			measurement{Name: "seconds to start", Value: e.startedIn.Seconds()},
			measurement{Name: eventsPerSecond, Value: rate, Against: "100 webhooks", Baseline: baseline},
		), nil
	})
}

func (b *benchmark) steady(ctx context.Context) ([]measurement, error) {
	const orgs, perSecond = 100, 2000
	retention := max(time.Second, b.scaledTime(20*time.Second))
	half := 2 * retention
	if b.database == "postgres" {
		half = 8 * retention // This allows for several rounds of autovacuum, which come a minute apart.
	}

	s := setup{orgs: orgs, flags: []string{"--retention", retention.String()}}
	return measure(ctx, b, s, func(e *environment) ([]measurement, error) {
		var uses []diskUse
		for _, span := range []time.Duration{retention, half - retention, half} {
			events := int(span.Seconds() * perSecond)
			if _, err := e.rate(ctx, load{events: events, orgs: orgs, perSecond: perSecond}); err != nil {
				return nil, err
			}
			use, err := e.diskUse(ctx)
			if err != nil {
				return nil, err
			}
			uses = append(uses, use)
		}

		beforeExpiry, halfway, end := uses[0], uses[1], uses[2]
		retained := retention.Seconds() * perSecond
		return []measurement{
			{Name: "KiB on disk an event, before any expires", Value: beforeExpiry.dataKiB / retained},
			{
				Name:     "database MiB at the end",
				Value:    end.dataKiB / 1024,
				Against:  "halfway",
				Baseline: halfway.dataKiB / 1024,
			},
			{Name: "WAL MiB at the end", Value: end.walKiB / 1024, Against: "halfway", Baseline: halfway.walKiB / 1024},
		}, nil
	})
}

func (b *benchmark) backlog(ctx context.Context) ([]measurement, error) {
	const parts = 10
	perPart := b.scaled(1_000_000 / parts)

	return measure(ctx, b, setup{orgs: 1}, func(e *environment) ([]measurement, error) {
		org := e.api.WithOrg("1")
		if _, err := org.PauseWebhook(ctx, e.webhookIDs[0]); err != nil {
			return nil, fmt.Errorf("pause the webhook: %w", err)
		}
		if err := e.publish(ctx, load{events: parts * perPart, orgs: 1, batch: 100}); err != nil {
			return nil, err
		}
		if _, err := org.ResumeWebhook(ctx, e.webhookIDs[0], client.ResumeOptions{}); err != nil {
			return nil, fmt.Errorf("resume the webhook: %w", err)
		}

		var rates [parts]float64
		for i := range rates {
			began := time.Now()
			delivered := (i + 1) * perPart
			if err := e.await(ctx, delivered); err != nil {
				return nil, err
			}
			rates[i] = float64(perPart) / time.Since(began).Seconds()
			log.Printf("%d delivered, at %.0f a second", delivered, rates[i])
		}

		peak, err := e.memoryMiB(residentPeak)
		if err != nil {
			return nil, err
		}
		return []measurement{
			{Name: "peak MiB resident", Value: peak},
			{Name: "events/s in the last tenth", Value: rates[parts-1], Against: "first tenth", Baseline: rates[0]},
		}, nil
	})
}
