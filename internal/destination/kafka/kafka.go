// Package kafka is the destination that produces to a topic, with a lane as the key, and waits for all replicas in sync.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Kind implements [broker.Kind].
type Kind struct{}

// Fields implements [broker.Kind].
func (Kind) Fields() []string {
	return []string{"brokers", "topic", "tls?", "mechanism?", "username?", "password?"}
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// Check accepts the settings of a topic and its brokers, and returns the brokers' hosts.
func Check(d *hook.Destination) (hosts []string, _ error) {
	const mostBrokers = 10
	if err := d.CheckFields(Kind{}.Fields()...); err != nil {
		return nil, err
	}
	if len(d.Brokers) == 0 || len(d.Brokers) > mostBrokers {
		return nil, hook.Invalid("brokers", "must name 1 to %d", mostBrokers)
	}
	for i, address := range d.Brokers {
		parsed, err := url.Parse("//" + address)
		if err != nil || parsed.Host != address || parsed.Hostname() == "" || parsed.Port() == "" || len(address) > hook.MaxNameBytes {
			return nil, hook.Invalid(fmt.Sprintf("brokers[%d]", i), "must be a host and a port, such as kafka.example.com:9093")
		}
		hosts = append(hosts, parsed.Hostname())
	}
	switch {
	case !topicName.MatchString(d.Topic):
		return nil, hook.Invalid("topic", "must be 1 to 249 letters, digits, ., _ or -")
	case d.Mechanism+d.Username+d.Password == "":
		return hosts, nil
	case d.Username == "" || d.Password == "":
		return nil, hook.Invalid("username", "and password go together, and a mechanism needs both")
	}
	d.Mechanism = cmp.Or(strings.ToLower(d.Mechanism), "plain")
	return hosts, hook.CheckOneOf("mechanism", d.Mechanism, "plain", "scram-sha-256", "scram-sha-512")
}

// Describe implements [broker.Kind]. Where tls is not given, it is off only if nothing calls for it.
func (Kind) Describe(webhook *hook.Webhook, mayBePlain bool) (broker.Description, error) {
	d := &webhook.Destination
	d.TLS = cmp.Or(d.TLS, new(!mayBePlain || d.Password != "" || webhook.Credentials.TLS != hook.TLS{}))
	hosts, err := Check(d)
	return broker.Description{Address: "kafka://" + strings.Join(d.Brokers, ",") + "/" + d.Topic, Hosts: hosts, IsPlain: !*d.TLS}, err
}

// Normalize implements [broker.Kind]. Dashboards give the brokers as one text, with commas between.
func (Kind) Normalize(d *hook.Destination, _ hook.Destination) error {
	var brokers []string
	for address := range strings.SplitSeq(strings.Join(d.Brokers, ","), ",") {
		if address = strings.Trim(address, " "); address != "" {
			brokers = append(brokers, address)
		}
	}
	d.Brokers = brokers
	if d.Topic == "." || d.Topic == ".." {
		return hook.Invalid("topic", "cannot be . or ..")
	}
	return nil
}

// CheckHeaders implements [broker.Kind]. Kafka takes any headers, and limits only the size of the whole record.
func (Kind) CheckHeaders(map[string][]string) error { return nil }

// NewClient takes settings that [Check] has accepted. Every broker is dialled through the link, those that others advertise too.
func NewClient(d *hook.Destination, link broker.Link, options ...kgo.Opt) (*kgo.Client, error) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := link.Dial(ctx, network, address)
		if err != nil || !*d.TLS {
			return conn, err
		}
		config := link.TLS.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
		secure := tls.Client(conn, config)
		ctx, cancel := context.WithTimeout(ctx, guard.ConnectTimeout)
		defer cancel()
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secure, nil
	}
	if d.Username != "" {
		options = append(options, kgo.SASL(mechanismOf(d)))
	}
	return kgo.NewClient(append(options, kgo.SeedBrokers(d.Brokers...), kgo.Dialer(dial), kgo.ClientID("arauto"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100*time.Millisecond))...)
}

type producer struct {
	*kgo.Client
	// alone is held for writing by a message that must be the only one in its request.
	alone      sync.RWMutex
	compressor *switchedCompressor
}

// NewProducer implements [broker.Kind]. Arauto does the retrying, and a lane has one message out, so the client needs no idempotence for order.
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	const largestAnswer = 1 << 20
	gzip, err := kgo.DefaultCompressor(kgo.GzipCompression())
	if err != nil {
		return nil, err
	}
	compressor := &switchedCompressor{gzip: gzip}
	client, err := NewClient(&webhook.Destination, link, kgo.DefaultProduceTopic(webhook.Destination.Topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.RecordRetries(2), kgo.UnknownTopicRetries(1), kgo.RequestRetries(1),
		kgo.ProducerBatchMaxBytes(2*hook.MaxBatchBytes), kgo.FetchMaxBytes(largestAnswer), kgo.BrokerMaxReadBytes(largestAnswer),
		kgo.WithCompressor(compressor))
	return &producer{Client: client, compressor: compressor}, err
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	p.alone.RLock()
	receipt, err := p.produce(ctx, message)
	p.alone.RUnlock()
	if !errors.Is(err, broker.ErrTooLarge) {
		return receipt, err
	}

	// The broker judges a request's records together, and by their size on the wire.
	p.alone.Lock()
	defer p.alone.Unlock()
	receipt, tooLarge := p.produce(ctx, message)
	if !errors.Is(tooLarge, broker.ErrTooLarge) {
		return receipt, tooLarge
	}
	p.compressor.isOn.Store(true)
	defer p.compressor.isOn.Store(false)
	receipt, err = p.produce(ctx, message)
	if errors.Is(err, kerr.UnsupportedForMessageFormat) || errors.Is(err, kerr.UnsupportedCompressionType) {
		return "", tooLarge
	}
	return receipt, err
}

func (p *producer) produce(ctx context.Context, message *hook.Message) (string, error) {
	record := &kgo.Record{Key: []byte(message.Key), Value: message.Body.Bytes()}
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: strings.Replace(name, "Content-Type", "content-type", 1), Value: []byte(message.Header[name][0])})
	}
	err := p.ProduceSync(ctx, record).FirstErr()
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		return "", fmt.Errorf("%w: its %d bytes are more than the topic's max.message.bytes", broker.ErrTooLarge, len(record.Value))
	}
	return fmt.Sprintf("partition %d, offset %d", record.Partition, record.Offset), err
}
