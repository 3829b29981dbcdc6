package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/source/outbox"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

// neighbour is one way in which an org, within every limit, might slow another. The quiet org is 1.
type neighbour struct {
	name string
	// byOutbox and byQueue have the quiet org publish through the outbox, or through a Kafka topic of one partition.
	byOutbox, byQueue bool
	setup             setup
	// prepare returns what goes on while the quiet org is timed, which must end with its context.
	prepare func(*street) (nuisance func(context.Context))
}

const previewed = "data.l.exists(x, size(data.s) == -1)"

var neighbours = []neighbour{
	{name: "previews", prepare: func(s *street) func(context.Context) {
		s.publishMany(2, 20, `{"s":"`+noise(800_000)+`","l":[`+strings.Repeat("0,", 20_000)+`0]}`)
		return s.repeatedly(32, time.Second, "/v1/filter-preview?filter="+url.QueryEscape(previewed))
	}},
	{name: "filters on outbox rows", byOutbox: true, prepare: func(s *street) func(context.Context) {
		s.filterSlowly()
		return s.inserting(`SELECT '2', 'a', json_build_object('s', repeat('ab', 1000 - 500 * (n % 2))), NULL FROM generate_series(1, 200) n`)
	}},
	{name: "filters on queued messages", byQueue: true, prepare: func(s *street) func(context.Context) {
		s.filterSlowly()
		return func(context.Context) {
			for n := range 1000 {
				s.produce(`{"org":2,"type":"a","data":{"s":"` + strings.Repeat("ab", 1000-500*(n%2)) + `"}}`)
			}
		}
	}},
	{name: "slow transformations", prepare: func(s *street) func(context.Context) {
		for i := range 100 {
			s.webhook(2+i%5, s.receivers.URL+"/2", `"events":["a"],"transform":{"body":"[data.all(a, data.all(b, a + b < 1))]"}`, false)
		}
		return func(ctx context.Context) {
			for i := 0; i < 100 && ctx.Err() == nil; i++ {
				s.publishMany(2+i%5, 1, `[`+strings.Repeat("0,", 1000)+`0]`)
			}
		}
	}},
	{name: "large feed pages", prepare: func(s *street) func(context.Context) {
		s.publishMany(2, 10, `"`+noise(1_000_000)+`"`)
		return s.repeatedly(32, time.Minute, "/v1/webhook-events")
	}},
	{name: "many types", prepare: func(s *street) func(context.Context) {
		for batch := range 20 {
			events := make([]string, 1000)
			for i := range events {
				events[i] = fmt.Sprintf(`{"type":"n.t%d_%d","data":1}`, batch, i)
			}
			s.call(2, "POST /v1/events/batch", `{"events":[`+strings.Join(events, ",")+`]}`)
		}
		return s.repeatedly(32, time.Minute, "/v1/webhook-events?type=n.*")
	}},
	{name: "a large event to hung receivers", prepare: func(s *street) func(context.Context) { return s.hanging(5, "strict", 1, 1_040_000) }},
	{name: "40 of them, unordered", prepare: func(s *street) func(context.Context) { return s.hanging(5, "none", 40, 1_040_000) }},
	{name: "deleting large events", prepare: func(s *street) func(context.Context) {
		s.publishMany(2, 150, `"`+noise(1_000_000)+`"`)
		return func(context.Context) { s.call(2, "DELETE /v1/orgs/2", "") }
	}},
	{name: "large events expiring", setup: setup{flags: []string{"--retention=6s"}}, prepare: func(s *street) func(context.Context) {
		began := time.Now()
		s.publishMany(2, 150, `"`+noise(1_000_000)+`"`)
		time.Sleep(time.Until(began.Add(6 * time.Second)))
		return func(context.Context) {}
	}},
	{name: "bad outbox rows", byOutbox: true, prepare: func(s *street) func(context.Context) {
		s.inserting(`SELECT '2', 'not a type', '1', NULL FROM generate_series(1, 100000)`)(s.ctx)
		return func(context.Context) {}
	}},
	{name: "huge outbox rows", byOutbox: true, prepare: func(s *street) func(context.Context) {
		s.inserting(`SELECT '2', 'a', '1', repeat('x', 50000000) FROM generate_series(1, 10)`)(s.ctx)
		return func(context.Context) {}
	}},
	{name: "open files", setup: setup{openFiles: 1024}, prepare: func(s *street) func(context.Context) {
		flood := s.hanging(5, "none", 20, 10)
		return func(ctx context.Context) {
			flood(ctx)
			for range 2000 {
				if conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.url, "http://")); err == nil {
					context.AfterFunc(ctx, func() { _ = conn.Close() })
				}
				time.Sleep(time.Millisecond)
			}
		}
	}},
	{name: "a large recover", prepare: func(s *street) func(context.Context) {
		if _, err := s.publish(s.ctx, load{events: 20_000, skip: 1, orgs: 1, batch: 100}, nil); err != nil {
			s.fail(err)
		}
		paths := []string{s.webhook(2, s.receivers.URL+"/2", `"events":["*"]`, true), s.webhook(2, s.receivers.URL+"/2", `"events":["*"]`, true)}
		return func(context.Context) {
			for _, path := range paths {
				s.call(2, "POST "+path+"/recover", `{"since":"2020-01-01T00:00:00Z","include_missed":true}`)
			}
		}
	}},
}

func (l *lab) neighbours(ctx context.Context) (figures []figure, _ error) {
	application, err := pgserver.New("fsync=off")
	if err != nil {
		return nil, err
	}
	defer func() { _ = application.Close() }()
	for _, n := range neighbours {
		if !strings.Contains(n.name, l.Neighbour) {
			continue
		}
		steal := watchSteal()
		some, err := n.measure(ctx, l, application.URL)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.name, err)
		}
		log.Println(some, steal())
		figures = append(figures, some...)
	}
	return figures, nil
}

func (n neighbour) measure(ctx context.Context, l *lab, applicationURL string) ([]figure, error) {
	s := &street{ctx: ctx, applicationURL: applicationURL}
	n.setup.orgs, n.setup.flags = 1, slices.Concat(n.setup.flags, []string{"--api-requests-per-minute=0", "--log-level=error"})
	if n.byOutbox {
		n.setup.flags = append(n.setup.flags, "--outbox-url", applicationURL)
		s.execute("DROP TABLE IF EXISTS arauto_outbox;" + outbox.Table("arauto_outbox").Schema())
	}
	if n.byQueue {
		broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
		if err != nil {
			return nil, err
		}
		defer broker.Close()
		if s.producer, err = kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("events"), kgo.ProducerLinger(0)); err != nil {
			return nil, err
		}
		defer s.producer.Close()
		n.setup.config = fmt.Sprintf("[[sources]]\nname = 'bench'\ntype = 'kafka'\nbrokers = %q\ntopic = 'events'", broker.ListenAddrs())
	}
	return measure(ctx, l, n.setup, func(r *rig) ([]figure, error) {
		s.rig = r
		defer s.close()
		for org := 2; org <= 6; org++ {
			s.call(1, "POST /v1/orgs", fmt.Sprintf(`{"id":%d,"name":"noisy"}`, org))
		}
		nuisance := n.prepare(s)
		going, stop := context.WithCancel(ctx)
		var noisy sync.WaitGroup
		noisy.Go(func() { nuisance(going) })
		timeQuietOrg := func(events int) ([]float64, error) { return r.pacedLatencies(ctx, 1, events) }
		if n.byOutbox {
			timeQuietOrg = s.outboxLatencies
		} else if n.byQueue {
			timeQuietOrg = s.queueLatencies
		}
		latencies, err := timeQuietOrg(l.scaled(400)) // which fails if one is lost
		stop()
		noisy.Wait()
		peak, peakErr := r.residentMiB("VmHWM")
		if err := errors.Join(err, peakErr, s.failure, r.await(ctx, 0)); err != nil {
			return nil, err
		}
		return []figure{{Name: n.name + ": quiet p99 ms", Value: quantile(latencies, 0.99)}, {Name: n.name + ": peak MiB", Value: peak}}, nil
	})
}
