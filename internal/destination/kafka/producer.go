package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// maxResponseBytes limits the size of one response from a broker.
const maxResponseBytes = 1 << 20

type producer struct {
	*kgo.Client
	// exclusive is write-locked to send a message in a request of its own. Other sends take the read lock.
	exclusive  sync.RWMutex
	compressor *switchedCompressor
}

// NewProducer implements [broker.Kind].
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	gzip, err := kgo.DefaultCompressor(kgo.GzipCompression())
	if err != nil {
		return nil, err
	}
	compressor := &switchedCompressor{gzip: gzip}

	client, err := NewClient(&webhook.Destination, link,
		kgo.DefaultProduceTopic(webhook.Destination.Topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(0),
		kgo.WithCompressor(compressor),

		// Arauto does the retrying, and a lane has one message in flight, so order needs no idempotent writes.
		kgo.DisableIdempotentWrite(),
		kgo.RecordRetries(2),
		kgo.UnknownTopicRetries(1),
		kgo.RequestRetries(1),

		kgo.ProducerBatchMaxBytes(2*hook.MaxBatchBytes),
		kgo.FetchMaxBytes(maxResponseBytes),
		kgo.BrokerMaxReadBytes(maxResponseBytes),
	)
	if err != nil {
		return nil, err
	}
	return &producer{Client: client, compressor: compressor}, nil
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	p.exclusive.RLock()
	receipt, err := p.produce(ctx, message)
	p.exclusive.RUnlock()

	if errors.Is(err, broker.ErrTooLarge) {
		return p.sendLarge(ctx, message)
	}
	return receipt, err
}

// sendLarge retries a message that was too large, first alone and then compressed.
// A retry can succeed because the broker's limit applies to the combined, compressed size of a request's records.
func (p *producer) sendLarge(ctx context.Context, message *hook.Message) (string, error) {
	p.exclusive.Lock()
	defer p.exclusive.Unlock()

	receipt, plainErr := p.produce(ctx, message)
	if !errors.Is(plainErr, broker.ErrTooLarge) {
		return receipt, plainErr
	}

	p.compressor.isOn.Store(true)
	defer p.compressor.isOn.Store(false)
	receipt, err := p.produce(ctx, message)
	if errors.Is(err, kerr.UnsupportedForMessageFormat) || errors.Is(err, kerr.UnsupportedCompressionType) {
		return "", plainErr
	}
	return receipt, err
}

func (p *producer) produce(ctx context.Context, message *hook.Message) (string, error) {
	record := &kgo.Record{Key: []byte(message.Key), Value: message.Body.Bytes()}
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		record.Headers = append(record.Headers, kgo.RecordHeader{
			Key:   strings.Replace(name, "Content-Type", "content-type", 1),
			Value: []byte(message.Header[name][0]),
		})
	}

	err := p.ProduceSync(ctx, record).FirstErr()
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		return "", fmt.Errorf("%w: its %d bytes are more than the topic's max.message.bytes",
			broker.ErrTooLarge, len(record.Value))
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("partition %d, offset %d", record.Partition, record.Offset), nil
}
