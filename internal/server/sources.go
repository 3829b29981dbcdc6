package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db/postgres"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
	kafkasource "github.com/arauto-webhooks/arauto/internal/source/kafka"
	"github.com/arauto-webhooks/arauto/internal/source/outbox"
	rabbitmqsource "github.com/arauto-webhooks/arauto/internal/source/rabbitmq"
	sqssource "github.com/arauto-webhooks/arauto/internal/source/sqs"
)

const outboxName, postponedName = "outbox", "postponed"

var sourceKinds = map[string]func(context.Context, source.Settings, broker.Link) (source.Queue, error){
	"rabbitmq": rabbitmqsource.New, "kafka": kafkasource.New, "sqs": sqssource.New,
}

// readSources checks their settings, and connects to none.
func (s *Server) readSources(ctx context.Context) error {
	taken := []string{outboxName, postponedName}
	for i, settings := range s.settings.Sources {
		queue, err := s.newQueue(ctx, settings)
		if err == nil && slices.Contains(taken, settings.Name) {
			err = hook.Invalid("name", "is another source's")
		}
		if err != nil {
			return fmt.Errorf("sources[%d]: %w", i, err)
		}
		taken, s.consumers = append(taken, settings.Name), append(s.consumers, &source.Consumer{Queue: queue, Settings: settings})
	}
	if s.settings.OutboxURL == "" {
		return nil
	}
	config, err := postgres.ParseURL(s.settings.OutboxURL)
	if err != nil {
		return fmt.Errorf("--outbox-url: %w", err)
	}
	s.outbox = &outbox.Source{Config: config, Table: s.settings.OutboxTable}
	return nil
}

// checkQueueKinds stops the start if a queue is of a kind that would lose messages.
// A broker that is down does not: its source makes the same check whenever it connects.
func (s *Server) checkQueueKinds(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for i, consumer := range s.consumers {
		checker, hasKinds := consumer.Queue.(source.KindChecker)
		if !hasKinds {
			continue
		}
		if err := checker.CheckKind(ctx); err != nil {
			return fmt.Errorf("sources[%d]: %w", i, err)
		}
	}
	return nil
}

func (s *Server) newQueue(ctx context.Context, settings source.Settings) (source.Queue, error) {
	settings.Type = strings.ToLower(settings.Type)
	roots, err := s.settings.roots()
	if err = cmp.Or(hook.CheckID("name", settings.Name), hook.CheckOneOf("type", settings.Type, slices.Sorted(maps.Keys(sourceKinds))...), hook.CheckPasted("org", string(settings.Org)), settings.ReadSecrets(), err); err != nil {
		return nil, err
	}
	link, err := settings.Link(roots)
	if err != nil {
		return nil, err
	}
	return sourceKinds[settings.Type](ctx, settings, link)
}

func (s *Server) addSources(context.Context) error {
	postponed := source.NewPostponed(s.services.Sources)
	add := func(name string, added source.Source) {
		pipeline := &source.Pipeline{
			Name:      name,
			Source:    added,
			Service:   s.services.Sources,
			Postponed: postponed,
			Metrics:   s.metrics,
			Log:       s.log,
		}
		s.workers = append(s.workers, pipeline.Run)
	}

	add(postponedName, postponed)
	if s.outbox != nil {
		add(outboxName, s.outbox)
	}
	for _, consumer := range s.consumers {
		consumer.Sources = s.services.Sources
		add(consumer.Settings.Name, consumer)
	}
	return nil
}
