package main

import (
	"context"
	"time"
)

// This file has the scenarios that measure the rate and the latency of healthy traffic.

const eventsPerSecond = "events/s"

// trial is a load on a setup of its own.
type trial struct {
	setup setup
	load  load
}

func (l *lab) mainTrial() trial {
	return trial{setup{orgs: 100}, load{events: l.scaled(40_000), orgs: 100}}
}

func (l *lab) keyedTrial() trial {
	t := l.mainTrial()
	t.load.keyed = true
	return t
}

func (t trial) onRelay() trial {
	t.setup.relay = true
	return t
}

func (t trial) inBatches() trial {
	t.load.batch = 100
	return t
}

// rate runs a trial and returns its deliveries a second.
func (l *lab) rate(ctx context.Context, t trial) (float64, error) {
	return measure(ctx, l, t.setup, func(r *rig) (float64, error) { return r.rate(ctx, t.load) })
}

// compareRates runs the baseline first, so that --profile records the other trial.
func (l *lab) compareRates(ctx context.Context, t trial, against string, baseline trial) ([]figure, error) {
	baselineRate, err := l.rate(ctx, baseline)
	if err != nil {
		return nil, err
	}
	rate, err := l.rate(ctx, t)
	if err != nil {
		return nil, err
	}
	return []figure{{Name: eventsPerSecond, Value: rate, Against: against, Baseline: baselineRate}}, nil
}

func (l *lab) main(ctx context.Context) ([]figure, error) {
	return l.compareRates(ctx, l.mainTrial(), "relay", l.mainTrial().onRelay())
}

func (l *lab) keyed(ctx context.Context) ([]figure, error) {
	t := l.keyedTrial()
	limit := t.onRelay()
	limit.setup.journal = true
	baseline, err := l.rate(ctx, limit)
	if err != nil {
		return nil, err
	}

	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		rate, kiB, err := r.rateAndDisk(ctx, t.load)
		if err != nil {
			return nil, err
		}
		return []figure{
			{Name: eventsPerSecond, Value: rate, Against: "limit", Baseline: baseline},
			{Name: "KiB on disk an event", Value: kiB},
		}, nil
	})
}

func (l *lab) svix(ctx context.Context) ([]figure, error) {
	messages := l.keyedTrial()
	messages.load.asMessages = true
	return l.compareRates(ctx, messages, "keyed", l.keyedTrial())
}

func (l *lab) transform(ctx context.Context) ([]figure, error) {
	transformed := l.keyedTrial()
	transformed.setup.transform = `{"id": id, "text": "Order " + string(data.order) + " is " + data.status, ` +
		`"cents": data.lines.map(line, line.price_cents), "data": data}`
	return l.compareRates(ctx, transformed, "keyed", l.keyedTrial())
}

func (l *lab) batch(ctx context.Context) ([]figure, error) {
	return l.compareRates(ctx, l.mainTrial().inBatches(), "relay, an event a request", l.mainTrial().onRelay())
}

func (l *lab) https(ctx context.Context) ([]figure, error) {
	secure := l.mainTrial()
	secure.setup.https = true
	return l.compareRates(ctx, secure, "relay", secure.onRelay())
}

func (l *lab) single(ctx context.Context) ([]figure, error) {
	plain := trial{setup{orgs: 1}, load{events: l.scaled(10_000), orgs: 1}}
	figures, err := l.compareRates(ctx, plain, "relay", plain.onRelay())
	if err != nil {
		return nil, err
	}
	relayRate := figures[0].Baseline

	batched := trial{setup{orgs: 1, batch: 100}, load{events: l.scaled(40_000), orgs: 1}}
	sentInBatches, err := l.rate(ctx, batched)
	if err != nil {
		return nil, err
	}
	bothInBatches, err := l.rate(ctx, batched.inBatches())
	if err != nil {
		return nil, err
	}
	return append(figures,
		figure{Name: "events/s, sent in batches", Value: sentInBatches, Against: "relay", Baseline: relayRate},
		figure{Name: "events/s, also published so", Value: bothInBatches, Against: "relay", Baseline: relayRate},
	), nil
}

func (l *lab) slow(ctx context.Context) ([]figure, error) {
	const delay = 50 * time.Millisecond
	strict := trial{setup{orgs: 1, responseDelay: delay}, load{events: l.scaled(60), orgs: 1}}
	byObject := trial{setup{orgs: 1, responseDelay: delay, byObject: true}, load{events: l.scaled(1000), orgs: 1}}
	batched := trial{setup{orgs: 1, responseDelay: delay, batch: 100}, load{events: l.scaled(15_000), orgs: 1}}

	figures, err := l.compareRates(ctx, byObject, "strict", strict)
	if err != nil {
		return nil, err
	}
	batchedRate, err := l.rate(ctx, batched)
	if err != nil {
		return nil, err
	}
	return append(figures, figure{Name: "events/s, strict in batches of 100", Value: batchedRate}), nil
}

func (l *lab) fanOut(ctx context.Context) ([]figure, error) {
	baseline, err := l.rate(ctx, l.mainTrial().inBatches())
	if err != nil {
		return nil, err
	}

	return measure(ctx, l, setup{orgs: 1, perOrg: 100}, func(r *rig) ([]figure, error) {
		rate, kiB, err := r.rateAndDisk(ctx, load{events: l.scaled(600), orgs: 1})
		if err != nil {
			return nil, err
		}
		return []figure{
			{Name: "deliveries/s", Value: rate, Against: "batch", Baseline: baseline},
			{Name: "KiB on disk a delivery", Value: kiB},
		}, nil
	})
}

func (l *lab) latency(ctx context.Context) ([]figure, error) {
	const orgs = 100
	timeEvents := func(r *rig) ([]float64, error) {
		// These first events open the connections.
		if _, err := r.rate(ctx, load{events: 2 * orgs, orgs: orgs}); err != nil {
			return nil, err
		}
		return r.pacedLatencies(ctx, orgs, l.scaled(1000))
	}

	limit, err := measure(ctx, l, setup{orgs: orgs, relay: true, journal: true}, timeEvents)
	if err != nil {
		return nil, err
	}
	plain, err := measure(ctx, l, setup{orgs: orgs}, timeEvents)
	if err != nil {
		return nil, err
	}
	batched, err := measure(ctx, l, setup{orgs: orgs, batch: 100}, timeEvents)
	if err != nil {
		return nil, err
	}
	return append(compareLatencies(plain, "limit", limit),
		figure{Name: "p50 ms, batches on", Value: median(batched), Against: "off", Baseline: median(plain)},
	), nil
}

func compareLatencies(measured []float64, against string, baseline []float64) []figure {
	return []figure{
		{Name: "p50 ms", Value: median(measured), Against: against, Baseline: median(baseline)},
		{Name: "p99 ms", Value: quantile(measured, 0.99), Against: against, Baseline: quantile(baseline, 0.99)},
	}
}
