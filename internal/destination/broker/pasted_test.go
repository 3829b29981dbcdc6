package broker_test

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/destination/s3"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestSettingsFromADashboardWorkOrTheErrorNamesTheField(t *testing.T) {
	const (
		keys   = `"region":"us-east-1","access_key_id":"a","secret_access_key":"s",`
		bucket = `"type":"s3","bucket":"acme",` + keys
		queue  = `"type":"sqs",` + keys
	)
	for _, c := range []struct{ fields, want string }{
		{bucket + `"endpoint":"s3.example"`, "s3://acme/?endpoint=https://s3.example at s3.example"},
		{bucket + `"endpoint":"https://s3.example/acme"`, "s3://acme/?endpoint=https://s3.example at s3.example"},
		{bucket + `"endpoint":"https://s3.example/v1/s3"`, "endpoint=https://s3.example/v1/s3 at s3.example"},
		{bucket + `"endpoint":"https://s3.example/acme/in"`, "destination.endpoint: has the bucket's name and a folder"},
		{bucket + `"endpoint":"https://acme.s3.example"`, "destination.endpoint: starts with the bucket's name"},
		{bucket + `"endpoint":"https://acme.s3.example","addressing":"virtual"`, " at acme.s3.example"},
		{bucket + `"endpoint":"https://s3.example","addressing":"virtual"`, " at acme.s3.example"},
		{bucket + `"endpoint":"https://127.0.0.1","addressing":"virtual"`, "destination.addressing: cannot be virtual"},
		{bucket + `"addressing":"host"`, "destination.addressing: must be one of"},
		{bucket + `"prefix":"in/"`, " at acme.s3.us-east-1.amazonaws.com"},
		{bucket + `"endpoint":"https://s3.sa-east-1.amazonaws.com"`, "destination.region: must be sa-east-1"},
		{queue + `"queue_url":"arn:aws:sqs:us-east-1:1:q"`, "destination.queue_url: is the queue's ARN"},
		{queue + `"queue_url":"https://sqs.us-east-1.amazonaws.com/"`, "destination.queue_url: names no queue"},
		{queue + `"queue_url":"https://sqs.eu-west-1.amazonaws.com/1/q"`, "destination.region: must be eu-west-1"},
		{queue + `"queue_url":"https://sqs.example/1/q.fifo/"`, "/1/q.fifo at sqs.example"},
		{`"type":"kafka","topic":"t","brokers":["a.example:9096, b.example:9096"]`, " at a.example b.example"},
		{`"type":"kafka","topic":"t","brokers":["SASL_SSL://a.example:9092"]`, "destination.brokers[0]: must be a host and a port"},
		{`"type":"rabbitmq","url":"amqps://mq.example","exchange":"(AMQP default)","routing_key":"q"`, "?exchange=&routing_key=q"},
	} {
		// Neither call resolves a name or connects.
		pool, webhook := newPool(t, false, nil), new(hook.Webhook)
		expect.NoError(t, json.Unmarshal([]byte("{"+c.fields+"}"), &webhook.Destination))
		var described broker.Description
		err := pool.Normalize(&webhook.Destination, hook.Destination{})
		if err == nil {
			described, err = pool.Describe(webhook)
		}
		if err != nil {
			expect.Contains(t, err.Error(), c.want)
		} else {
			expect.Contains(t, described.Address+" at "+strings.Join(described.Hosts, " "), c.want)
		}
	}
}

func TestAStoredEndpointKeepsItsMeaning(t *testing.T) {
	stored := hook.Destination{Type: "s3", Bucket: "minio", Endpoint: "https://minio.example/minio"}
	given := stored
	expect.NoError(t, newPool(t, false, nil).Normalize(&given, stored))
	expect.Equal(t, given, stored)
}

func TestAVirtualHostedBucketIsInTheHostAndNotInThePath(t *testing.T) {
	store, loopback := testbed.NewReceiver(t), netip.MustParseAddr("127.0.0.1")
	store.SetStatus(200)
	resolved := make(chan string, 1)
	pool := broker.NewPool(map[string]broker.Kind{"s3": s3.Kind{}}, guard.Guard{
		AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.PrefixFrom(loopback, 32)},
		Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			resolved <- host
			return []netip.Addr{loopback}, nil
		},
	}, nil)
	defer pool.CloseIdle()
	_, port, _ := net.SplitHostPort(store.Listener.Addr().String())
	to := eachKind("s3.test:" + port)[3]
	to.Addressing = "virtual"
	expect.Equal(t, send(t, pool, to, testbed.WaitTimeout).Error, "")
	expect.Contains(t, <-resolved, "bucket.s3.test")
	expect.Equal(t, store.Next().URI, "/00000000000000000000-e.json")
}

func TestAKafkaRecordIsCompressedOnlyIfItWouldNotFit(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": "100000"}))
	expect.NoError(t, err)
	defer cluster.Close()
	pool, webhook := newPool(t, true, nil), &hook.Webhook{Destination: eachKind(cluster.ListenAddrs()[0])[1]}
	for _, size := range []int{10_000, 200_000, 10_000} {
		message := &hook.Message{Body: hook.Body{make([]byte, size)}}
		expect.Equal(t, pool.Send(t.Context(), webhook, message, time.Now(), testbed.WaitTimeout).Error, "")
	}

	consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("t"))
	expect.NoError(t, err)
	defer consumer.Close()
	var codecs []kgo.CompressionCodecType
	for len(codecs) < 3 {
		fetches := consumer.PollFetches(t.Context())
		expect.NoError(t, fetches.Err())
		for _, record := range fetches.Records() {
			codecs = append(codecs, kgo.CompressionCodecType(record.Attrs.CompressionType()))
		}
	}
	expect.Equal(t, codecs, []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip, kgo.CodecNone})
}
