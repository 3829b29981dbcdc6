package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
	kafkasource "github.com/arauto-webhooks/arauto/internal/source/kafka"
	"github.com/arauto-webhooks/arauto/internal/source/outbox"
	rabbitmqsource "github.com/arauto-webhooks/arauto/internal/source/rabbitmq"
	sqssource "github.com/arauto-webhooks/arauto/internal/source/sqs"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const outboxName = "outbox"

var sourceKinds = map[string]func(context.Context, source.Settings, broker.Link) (source.Queue, error){
	"rabbitmq": rabbitmqsource.New, "kafka": kafkasource.New, "sqs": sqssource.New,
}

func (s *Server) addSource(name string, added source.Source) {
	s.workers = append(s.workers, func(ctx context.Context) { source.Run(ctx, name, added, s.metrics, s.log) })
}

func (s *Server) addQueues(ctx context.Context) error {
	taken := []string{outboxName}
	for i, settings := range s.settings.Sources {
		queue, err := s.newQueue(ctx, settings)
		if err == nil && slices.Contains(taken, settings.Name) {
			err = hook.Invalid("name", "is another source's")
		}
		if err != nil {
			return fmt.Errorf("sources[%d]: %w", i, err)
		}
		taken = append(taken, settings.Name)
		s.addSource(settings.Name, &source.Consumer{Queue: queue, Settings: settings, Sources: s.services.Sources})
	}
	return nil
}

func (s *Server) newQueue(ctx context.Context, settings source.Settings) (source.Queue, error) {
	settings.Type = strings.ToLower(settings.Type)
	roots, err := s.settings.roots()
	if err = cmp.Or(hook.CheckID("name", settings.Name), hook.CheckOneOf("type", settings.Type, slices.Sorted(maps.Keys(sourceKinds))...), hook.CheckPasted("org", string(settings.Org)), err); err != nil {
		return nil, err
	}
	link, err := settings.Link(roots)
	if err != nil {
		return nil, err
	}
	return sourceKinds[settings.Type](ctx, settings, link)
}

func (s *Server) addOutbox(context.Context) error {
	if s.settings.OutboxURL == "" {
		return nil
	}
	config, err := store.ParsePostgresURL(s.settings.OutboxURL)
	if err != nil {
		return fmt.Errorf("--outbox-url: %w", err)
	}
	publisher := &source.Publisher{Services: s.services, CommitTime: s.store.CommitTime}
	drainer := &outbox.Drainer{Config: config, Table: s.settings.OutboxTable, Publisher: publisher, Metrics: s.metrics}
	s.addSource(outboxName, drainer)
	return nil
}
