package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

// This file has the scenarios that measure memory and disk as the number of webhooks or events grows.

func (l *lab) idle(ctx context.Context) ([]figure, error) {
	return measure(ctx, l, setup{orgs: 100}, l.measureIdle)
}

func (l *lab) measureIdle(r *rig) ([]figure, error) {
	busy, err := r.percentOfACore(l.scaledTime(10 * time.Second))
	if err != nil {
		return nil, err
	}
	resident, err := r.memoryMiB(residentNow)
	if err != nil {
		return nil, err
	}
	own, err := r.memoryMiB(residentOwn)
	if err != nil {
		return nil, err
	}
	return []figure{
		{Name: "idle, MiB resident", Value: resident},
		{Name: "of which not the binary's own pages", Value: own},
		{Name: "idle, % of a core", Value: busy},
	}, nil
}

func (l *lab) many(ctx context.Context) ([]figure, error) {
	t := l.mainTrial()
	baseline, err := l.rate(ctx, t)
	if err != nil {
		return nil, err
	}

	t.setup.importedOrgs = l.scaled(20_000)
	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		figures, err := l.measureIdle(r)
		if err != nil {
			return nil, err
		}
		rate, err := r.rate(ctx, t.load)
		if err != nil {
			return nil, err
		}
		return append(figures,
			figure{Name: "seconds to start", Value: r.startedIn.Seconds()},
			figure{Name: eventsPerSecond, Value: rate, Against: "100 webhooks", Baseline: baseline},
		), nil
	})
}

func (l *lab) steady(ctx context.Context) ([]figure, error) {
	const orgs, perSecond = 100, 2000
	retention := max(time.Second, l.scaledTime(20*time.Second))
	half := 2 * retention
	if l.database == "postgres" {
		half = 8 * retention // This allows for several rounds of autovacuum, which come a minute apart.
	}

	s := setup{orgs: orgs, flags: []string{"--retention", retention.String()}}
	return measure(ctx, l, s, func(r *rig) ([]figure, error) {
		var uses []diskUse
		for _, span := range []time.Duration{retention, half - retention, half} {
			events := int(span.Seconds() * perSecond)
			if _, err := r.rate(ctx, load{events: events, orgs: orgs, perSecond: perSecond}); err != nil {
				return nil, err
			}
			use, err := r.diskUse(ctx)
			if err != nil {
				return nil, err
			}
			uses = append(uses, use)
		}

		beforeExpiry, halfway, end := uses[0], uses[1], uses[2]
		retained := retention.Seconds() * perSecond
		return []figure{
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

func (l *lab) backlog(ctx context.Context) ([]figure, error) {
	const parts = 10
	perPart := l.scaled(1_000_000 / parts)

	return measure(ctx, l, setup{orgs: 1}, func(r *rig) ([]figure, error) {
		org := r.api.WithOrg("1")
		if _, err := org.PauseWebhook(ctx, r.webhookIDs[0]); err != nil {
			return nil, fmt.Errorf("pause the webhook: %w", err)
		}
		if err := r.publish(ctx, load{events: parts * perPart, orgs: 1, batch: 100}); err != nil {
			return nil, err
		}
		if _, err := org.ResumeWebhook(ctx, r.webhookIDs[0], client.ResumeOptions{}); err != nil {
			return nil, fmt.Errorf("resume the webhook: %w", err)
		}

		var rates [parts]float64
		for i := range rates {
			began := time.Now()
			delivered := (i + 1) * perPart
			if err := r.await(ctx, delivered); err != nil {
				return nil, err
			}
			rates[i] = float64(perPart) / time.Since(began).Seconds()
			log.Printf("%d delivered, at %.0f a second", delivered, rates[i])
		}

		peak, err := r.memoryMiB(residentPeak)
		if err != nil {
			return nil, err
		}
		return []figure{
			{Name: "peak MiB resident", Value: peak},
			{Name: "events/s in the last tenth", Value: rates[parts-1], Against: "first tenth", Baseline: rates[0]},
		}, nil
	})
}
