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

// neighbours measures a quiet org's latency while each noisy neighbour in noise.go runs.
func (b *benchmark) neighbours(ctx context.Context) ([]measurement, error) {
	// This is the database of an application that publishes through an outbox.
	application, err := pgserver.New("fsync=off")
	if err != nil {
		return nil, fmt.Errorf("start the application's PostgreSQL: %w", err)
	}
	defer func() { _ = application.Close() }()

	var measurements []measurement
	for _, n := range neighbours {
		if !strings.Contains(n.name, b.Neighbour) {
			continue
		}
		steal := watchSteal()
		measured, err := b.measureNeighbour(ctx, n, application.URL)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.name, err)
		}
		log.Println(measured, steal())
		measurements = append(measurements, measured...)
	}
	return measurements, nil
}

func (b *benchmark) measureNeighbour(ctx context.Context, n neighbour, applicationURL string) ([]measurement, error) {
	noisy := &noisyEnvironment{ctx: ctx, applicationURL: applicationURL}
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

	return measure(ctx, b, s, func(e *environment) ([]measurement, error) {
		noisy.environment = e
		defer noisy.abortHungReceivers()
		return noisy.timeQuietOrg(n, b.scaled(400))
	})
}

func (e *noisyEnvironment) timeQuietOrg(n neighbour, events int) ([]measurement, error) {
	for org := firstNoisyOrg; org < firstNoisyOrg+noisyOrgs; org++ {
		e.call(quietOrg, "POST /v1/orgs", fmt.Sprintf(`{"id":%d,"name":"noisy"}`, org))
	}
	makeNoise := n.prepare(e)

	noiseCtx, stopNoise := context.WithCancel(e.ctx)
	var running sync.WaitGroup
	running.Go(func() { makeNoise(noiseCtx) })
	latencies, err := e.quietLatencies(n.quietSource, events) // This fails if an event is lost.
	stopNoise()
	running.Wait()

	if err := errors.Join(err, e.firstError(), e.checkOrder()); err != nil {
		return nil, err
	}
	peak, err := e.memoryMiB(residentPeak)
	if err != nil {
		return nil, err
	}
	return []measurement{
		{Name: n.name + ": quiet p99 ms", Value: quantile(latencies, 0.99)},
		{Name: n.name + ": peak MiB", Value: peak},
	}, nil
}
