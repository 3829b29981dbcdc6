// Package kafka is the source that reads a topic as a consumer group. A partition changes hands only between two fetches.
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

type queue struct {
	settings source.Settings
	link     broker.Link
	client   *kgo.Client
	// decompressor is the client's.
	decompressor *boundedDecompressor
	// abort ends the client's requests. Closing it would wait for a rebalance to end.
	abort context.CancelFunc
	// polled are the records that are yet to be acknowledged, of which the first few have been fetched.
	polled  []*kgo.Record
	fetched int
}

// New checks a source's settings.
func New(_ context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	settings.TLS = cmp.Or(settings.TLS, new(settings.Password+settings.CAFile+settings.CertFile != ""))
	_, err := kafka.Check(&settings.Destination)
	return &queue{settings: settings, link: link}, cmp.Or(err, settings.CheckOwn("group"))
}

// Probe has a client of its own, which does not join the group.
func (q *queue) Probe(ctx context.Context) error {
	client, err := kafka.NewClient(&q.settings.Destination, q.link, kgo.RequestRetries(2))
	if err != nil {
		return err
	}
	defer client.Close()
	return q.findTopic(ctx, client)
}

func (q *queue) findTopic(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &q.settings.Topic}}
	answer, err := request.RequestWith(ctx, client)
	for i := 0; err == nil && i < len(answer.Topics); i++ {
		err = kerr.ErrorForCode(answer.Topics[i].ErrorCode)
	}
	return err
}

func (q *queue) poll(ctx context.Context) (err error) {
	if q.client == nil {
		var lifetime context.Context
		lifetime, q.abort = context.WithCancel(context.WithoutCancel(ctx))
		q.decompressor = &boundedDecompressor{Decompressor: kgo.DefaultDecompressor()}
		q.client, err = kafka.NewClient(&q.settings.Destination, q.link,
			kgo.WithContext(lifetime), kgo.WithDecompressor(q.decompressor),
			kgo.ConsumerGroup(cmp.Or(q.settings.Group, "arauto-"+q.settings.Name)), kgo.ConsumeTopics(q.settings.Topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
			kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(2*source.FetchBytes),
			kgo.SessionTimeout(10*time.Second), kgo.RebalanceTimeout(30*time.Second), kgo.HeartbeatInterval(time.Second), kgo.FetchMaxWait(time.Second), kgo.RequestRetries(2))
		if err != nil {
			return err
		}
	}
	q.client.AllowRebalance()
	q.decompressor.used.Store(0)
	waiting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	fetches := q.client.PollRecords(waiting, hook.MaxBatchEvents/2)
	if q.polled = fetches.Records(); len(q.polled) > 0 {
		return nil
	}
	if q.client.AllowRebalance(); waiting.Err() == nil {
		return firstError(fetches)
	}
	// A poll is as silent of a missing topic, or of brokers that are down, as of a topic with nothing new.
	return q.findTopic(ctx, q.client)
}

func (q *queue) Fetch(ctx context.Context) (messages []hook.SourceMessage, _ error) {
	if len(q.polled) == 0 {
		if err := q.poll(ctx); err != nil {
			return nil, err
		}
	}
	for size := 0; len(messages) < len(q.polled) && size < source.FetchBytes; {
		message := messageOf(q.polled[len(messages)])
		messages = append(messages, message)
		size += message.Size()
	}
	q.fetched = len(messages)
	return messages, nil
}

func messageOf(record *kgo.Record) hook.SourceMessage {
	// The time tells a record from the one that had its offset before the topic was made anew.
	id := fmt.Sprintf("%s/%d/%d@%d", record.Topic, record.Partition, record.Offset, record.Timestamp.UnixMilli())
	message := hook.SourceMessage{ID: id, Header: hook.Headers{}, Body: record.Value}
	for _, header := range record.Headers {
		value := string(header.Value)
		earlier, isRepeated := message.Header[header.Key]
		if isRepeated && earlier != value && intake.IsOrgHeader(header.Key) {
			value = "" // A record that names two orgs is rejected, as one whose org is empty is.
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
	defer clear(settled) // so that their memory is freed before the rest are stored
	return q.client.CommitRecords(ctx, settled...)
}

func (q *queue) Close() {
	if q.client != nil {
		leaving, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		q.client.AllowRebalance()
		_ = q.client.LeaveGroupContext(leaving) // or else its session runs out
		q.abort()
		q.client.Close()
	}
	q.client, q.polled = nil, nil
}
