// Package kafka reads a Kafka topic as a source, in a consumer group.
// A partition moves to another node only between two polls, which keeps the order.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/kafka"
	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	maxPollRecords  = hook.MaxBatchEvents / 2
	requestRetries  = 2
	pollTimeout     = 2 * time.Second
	metadataTimeout = 5 * time.Second
	leaveTimeout    = 2 * time.Second
)

type queue struct {
	settings source.Settings
	link     broker.Link

	// client is nil until the first poll, and after Close.
	client       *kgo.Client
	decompressor *boundedDecompressor
	// abort ends the client's requests. Closing the client without it would wait for a rebalance to end.
	abort context.CancelFunc
	// polled are the records that are not yet acknowledged.
	polled []*kgo.Record
	// fetched is the number of records, at the start of polled, that the last Fetch returned.
	fetched int
}

// New checks a source's settings, and returns its queue without connecting.
func New(_ context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	if settings.TLS == nil {
		needsTLS := settings.Password != "" || settings.CAFile != "" || settings.CertFile != ""
		settings.TLS = &needsTLS
	}
	if _, err := kafka.Check(&settings.Destination); err != nil {
		return nil, err
	}
	if err := settings.CheckSourceFields("group"); err != nil {
		return nil, err
	}
	return &queue{settings: settings, link: link}, nil
}

// Probe implements [source.Queue]. It uses a separate client, which does not join the consumer group.
func (q *queue) Probe(ctx context.Context) error {
	client, err := kafka.NewClient(&q.settings.Destination, q.link, kgo.RequestRetries(requestRetries))
	if err != nil {
		return err
	}
	defer client.Close()
	return q.findTopic(ctx, client)
}

func (q *queue) findTopic(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()

	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &q.settings.Topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) Fetch(ctx context.Context) ([]hook.SourceMessage, error) {
	if q.client == nil {
		if err := q.joinGroup(ctx); err != nil {
			return nil, err
		}
	}
	if len(q.polled) == 0 {
		if err := q.poll(ctx); err != nil {
			return nil, err
		}
	}

	var messages []hook.SourceMessage
	size := 0
	for _, record := range q.polled {
		message := messageOf(record)
		messages = append(messages, message)
		size += message.Size()
		if size >= source.FetchBytes {
			break
		}
	}
	q.fetched = len(messages)
	return messages, nil
}

// joinGroup makes the client, which joins in the background.
func (q *queue) joinGroup(ctx context.Context) error {
	lifetime, abort := context.WithCancel(context.WithoutCancel(ctx))
	decompressor := &boundedDecompressor{Decompressor: kgo.DefaultDecompressor()}

	client, err := kafka.NewClient(&q.settings.Destination, q.link,
		kgo.WithContext(lifetime),
		kgo.WithDecompressor(decompressor),
		kgo.RequestRetries(requestRetries),

		kgo.ConsumerGroup(cmp.Or(q.settings.Group, "arauto-"+q.settings.Name)),
		kgo.ConsumeTopics(q.settings.Topic),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(10*time.Second),
		kgo.RebalanceTimeout(30*time.Second),
		kgo.HeartbeatInterval(time.Second),

		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(2*source.FetchBytes),
		kgo.FetchMaxWait(time.Second),
	)
	if err != nil {
		abort()
		return err
	}

	q.client = client
	q.decompressor = decompressor
	q.abort = abort
	return nil
}

// poll fetches records into q.polled. It leaves q.polled empty if no record arrives within pollTimeout.
func (q *queue) poll(ctx context.Context) error {
	q.client.AllowRebalance()
	q.decompressor.used.Store(0)

	pollCtx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	fetches := q.client.PollRecords(pollCtx, maxPollRecords)
	q.polled = fetches.Records()
	if len(q.polled) > 0 {
		return nil
	}

	q.client.AllowRebalance()
	if pollCtx.Err() == nil {
		return firstError(fetches)
	}
	// A poll times out in the same way whether the topic has nothing new, is missing, or cannot be reached.
	return q.findTopic(ctx, q.client)
}

func messageOf(record *kgo.Record) hook.SourceMessage {
	// The time distinguishes a record from the one that had its offset before the topic was deleted and made again.
	id := fmt.Sprintf("%s/%d/%d@%d", record.Topic, record.Partition, record.Offset, record.Timestamp.UnixMilli())
	message := hook.SourceMessage{ID: id, Header: hook.Headers{}, Body: record.Value}

	for _, header := range record.Headers {
		value := string(header.Value)
		earlier, isRepeated := message.Header[header.Key]
		if isRepeated && earlier != value && intake.IsOrgHeader(header.Key) {
			value = "" // The record names two orgs. Clear the value, so that the record is rejected.
		}
		message.Header[header.Key] = value
	}
	return message
}

// Extend has nothing to do: the client's heartbeats keep the partitions, and Kafka does not count deliveries.
func (*queue) Extend(context.Context) error { return nil }

func (q *queue) Ack(ctx context.Context) error {
	settled := q.polled[:q.fetched]
	q.polled = q.polled[q.fetched:]
	defer clear(settled) // This frees their memory before the rest are stored.
	return q.client.CommitRecords(ctx, settled...)
}

func (q *queue) Close() {
	if q.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()

	q.client.AllowRebalance()
	_ = q.client.LeaveGroupContext(ctx) // If this fails, the group drops the node when its session times out.
	q.abort()
	q.client.Close()

	q.client = nil
	q.polled = nil
}
