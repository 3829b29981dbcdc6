package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/source/outbox"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

// neighbours times a quiet org beside each kind of noisy neighbour in noise.go.
func (l *lab) neighbours(ctx context.Context) ([]figure, error) {
	// This is the database of an application that publishes through an outbox.
	application, err := pgserver.New("fsync=off")
	if err != nil {
		return nil, fmt.Errorf("start the application's PostgreSQL: %w", err)
	}
	defer func() { _ = application.Close() }()

	var figures []figure
	for _, n := range neighbours {
		if !strings.Contains(n.name, l.Neighbour) {
			continue
		}
		steal := watchSteal()
		measured, err := l.measureNeighbour(ctx, n, application.URL)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.name, err)
		}
		log.Println(measured, steal())
		figures = append(figures, measured...)
	}
	return figures, nil
}

func (l *lab) measureNeighbour(ctx context.Context, n neighbour, applicationURL string) ([]figure, error) {
	noisy := &noisyRig{ctx: ctx, applicationURL: applicationURL}
	s := n.setup
	s.orgs = 1
	s.flags = slices.Concat(s.flags, []string{"--api-requests-per-minute=0", "--log-level=error"})

	switch n.quietSource {
	case throughAPI:
	case throughOutbox:
		s.flags = append(s.flags, "--outbox-url", applicationURL)
		noisy.execute("DROP TABLE IF EXISTS arauto_outbox;" + outbox.Table("arauto_outbox").Schema())
	case throughQueue:
		broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
		if err != nil {
			return nil, fmt.Errorf("start Kafka: %w", err)
		}
		defer broker.Close()
		addresses := broker.ListenAddrs()
		noisy.producer, err = kgo.NewClient(
			kgo.SeedBrokers(addresses...),
			kgo.DefaultProduceTopic("events"),
			kgo.ProducerLinger(0),
		)
		if err != nil {
			return nil, fmt.Errorf("connect to Kafka: %w", err)
		}
		defer noisy.producer.Close()
		s.config = fmt.Sprintf("[[sources]]\nname = 'bench'\ntype = 'kafka'\nbrokers = %q\ntopic = 'events'", addresses)
	}

	return measure(ctx, l, s, func(r *rig) ([]figure, error) {
		noisy.rig = r
		defer noisy.abortHungReceivers()
		return noisy.timeQuietOrg(n, l.scaled(400))
	})
}

func (r *noisyRig) timeQuietOrg(n neighbour, events int) ([]figure, error) {
	for org := firstNoisyOrg; org < firstNoisyOrg+noisyOrgs; org++ {
		r.call(quietOrg, "POST /v1/orgs", fmt.Sprintf(`{"id":%d,"name":"noisy"}`, org))
	}
	makeNoise := n.prepare(r)

	noiseCtx, stopNoise := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { makeNoise(noiseCtx) })
	latencies, err := r.quietLatencies(n.quietSource, events) // This fails if an event is lost.
	stopNoise()
	running.Wait()

	if err := errors.Join(err, r.firstError(), r.checkOrder()); err != nil {
		return nil, err
	}
	peak, err := r.memoryMiB(residentPeak)
	if err != nil {
		return nil, err
	}
	return []figure{
		{Name: n.name + ": quiet p99 ms", Value: quantile(latencies, 0.99)},
		{Name: n.name + ": peak MiB", Value: peak},
	}, nil
}
