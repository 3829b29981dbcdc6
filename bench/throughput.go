package main

import (
	"context"
	"errors"
	"time"
)

const eventsPerSecond = "events/s"

// trial is a load on a setup of its own.
type trial struct {
	setup
	load load
}

func (l *lab) mainTrial() trial {
	return trial{setup{orgs: 100}, load{events: l.scaled(40_000), orgs: 100}}
}

func (t trial) onRelay() trial {
	t.relay = true
	return t
}

func (t trial) inBatches() trial {
	t.load.batch = 100
	return t
}

func (l *lab) rate(ctx context.Context, t trial) (float64, error) {
	return measure(ctx, l, t.setup, func(r *rig) (float64, error) { return r.rate(ctx, t.load) })
}

// pair runs the baseline first, so that a profile is of the other.
func (l *lab) pair(ctx context.Context, t trial, against string, baseline trial) (_ []figure, err error) {
	result := figure{Name: eventsPerSecond, Against: against}
	if result.Baseline, err = l.rate(ctx, baseline); err == nil {
		result.Value, err = l.rate(ctx, t)
	}
	return []figure{result}, err
}

func (l *lab) main(ctx context.Context) ([]figure, error) {
	return l.pair(ctx, l.mainTrial(), "relay", l.mainTrial().onRelay())
}

func (l *lab) keyed(ctx context.Context) ([]figure, error) {
	t := l.mainTrial()
	t.load.keyed = true
	limit := t.onRelay()
	limit.journal = true
	baseline, err := l.rate(ctx, limit)
	if err != nil {
		return nil, err
	}
	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		empty, emptyErr := r.diskUse(ctx)
		rate, rateErr := r.rate(ctx, t.load)
		full, err := r.diskUse(ctx)
		return []figure{
			{Name: eventsPerSecond, Value: rate, Against: "limit", Baseline: baseline},
			{Name: "KiB on disk an event", Value: (full.data - empty.data) / float64(t.load.events)},
		}, errors.Join(emptyErr, rateErr, err)
	})
}

func (l *lab) svix(ctx context.Context) ([]figure, error) {
	keyed := l.mainTrial()
	keyed.load.keyed = true
	messages := keyed
	messages.load.asMessages = true
	return l.pair(ctx, messages, "keyed", keyed)
}

func (l *lab) batch(ctx context.Context) ([]figure, error) {
	return l.pair(ctx, l.mainTrial().inBatches(), "relay, an event a request", l.mainTrial().onRelay())
}

func (l *lab) single(ctx context.Context) ([]figure, error) {
	one := trial{setup{orgs: 1}, load{events: l.scaled(10_000), orgs: 1}}
	figures, err := l.pair(ctx, one, "relay", one.onRelay())
	if err != nil {
		return nil, err
	}
	one.batch, one.load.events = 100, l.scaled(40_000)
	batched, err := l.rate(ctx, one)
	if err != nil {
		return nil, err
	}
	bothWays, err := l.rate(ctx, one.inBatches())
	return append(figures,
		figure{Name: "events/s, sent in batches", Value: batched, Against: "relay", Baseline: figures[0].Baseline},
		figure{Name: "events/s, also published so", Value: bothWays, Against: "relay", Baseline: figures[0].Baseline}), err
}

func (l *lab) transform(ctx context.Context) ([]figure, error) {
	plain := l.mainTrial()
	plain.load.keyed = true
	transformed := plain
	transformed.transform = `{"id": id, "text": "Order " + string(data.order) + " is " + data.status, "cents": data.lines.map(line, line.price_cents), "data": data}`
	return l.pair(ctx, transformed, "keyed", plain)
}

func (l *lab) https(ctx context.Context) ([]figure, error) {
	secure := l.mainTrial()
	secure.https = true
	return l.pair(ctx, secure, "relay", secure.onRelay())
}

func (l *lab) slow(ctx context.Context) ([]figure, error) {
	const answerAfter = 50 * time.Millisecond
	figures, err := l.pair(ctx, trial{setup{orgs: 1, answerAfter: answerAfter, byObject: true}, load{events: l.scaled(1000), orgs: 1}},
		"strict", trial{setup{orgs: 1, answerAfter: answerAfter}, load{events: l.scaled(60), orgs: 1}})
	if err != nil {
		return nil, err
	}
	batched, err := l.rate(ctx, trial{setup{orgs: 1, answerAfter: answerAfter, batch: 100}, load{events: l.scaled(15_000), orgs: 1}})
	return append(figures, figure{Name: "events/s, strict in batches of 100", Value: batched}), err
}

func (l *lab) fanOut(ctx context.Context) ([]figure, error) {
	const webhooks = 100
	batched, err := l.rate(ctx, l.mainTrial().inBatches())
	if err != nil {
		return nil, err
	}
	return measure(ctx, l, setup{orgs: 1, perOrg: webhooks}, func(r *rig) ([]figure, error) {
		empty, err := r.diskUse(ctx)
		if err != nil {
			return nil, err
		}
		events := l.scaled(600)
		rate, err := r.rate(ctx, load{events: events, orgs: 1})
		if err != nil {
			return nil, err
		}
		full, err := r.diskUse(ctx)
		return []figure{
			{Name: "deliveries/s", Value: rate, Against: "batch", Baseline: batched},
			{Name: "KiB on disk a delivery", Value: (full.data - empty.data) / float64(events*webhooks)},
		}, err
	})
}

func (l *lab) latency(ctx context.Context) ([]figure, error) {
	const orgs = 100
	var limit, arauto []float64
	var err error
	paced := func(r *rig) ([]float64, error) {
		if _, err := r.rate(ctx, load{events: 2 * orgs, orgs: orgs}); err != nil { // which opens the connections
			return nil, err
		}
		return r.pacedLatencies(ctx, orgs, l.scaled(1000))
	}
	if limit, err = measure(ctx, l, setup{orgs: orgs, relay: true, journal: true}, paced); err != nil {
		return nil, err
	}
	if arauto, err = measure(ctx, l, setup{orgs: orgs}, paced); err != nil {
		return nil, err
	}
	batched, err := measure(ctx, l, setup{orgs: orgs, batch: 100}, paced)
	if err != nil {
		return nil, err
	}
	return append(compareLatencies(arauto, "limit", limit), figure{Name: "p50 ms, batches on", Value: quantile(batched, 0.5), Against: "off", Baseline: quantile(arauto, 0.5)}), nil
}

func compareLatencies(measured []float64, against string, baseline []float64) []figure {
	return []figure{
		{Name: "p50 ms", Value: quantile(measured, 0.5), Against: against, Baseline: quantile(baseline, 0.5)},
		{Name: "p99 ms", Value: quantile(measured, 0.99), Against: against, Baseline: quantile(baseline, 0.99)},
	}
}
