package kafka_test

import (
	"bytes"
	"context"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
	"github.com/arauto-webhooks/arauto/internal/source/kafka"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestACompressedBacklogIsReadInOrderWithinBoundedMemory(t *testing.T) {
	const count, partitions, recordBytes = 240, 3, 900_000
	var network kfake.VirtualNetwork
	cluster, err := kfake.NewCluster(kfake.ListenFn(network.Listen), kfake.Ports(9092), kfake.SeedTopics(partitions, "events"))
	expect.NoError(t, err)
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	expect.NoError(t, err)
	value := bytes.Repeat([]byte("x"), recordBytes)
	for n := range count {
		record := &kgo.Record{Topic: "events", Partition: int32(n % partitions), Value: value}
		record.Headers = []kgo.RecordHeader{
			{Key: "n", Value: []byte(strconv.Itoa(n))}, {Key: "ce_org", Value: []byte("a")}, {Key: "ce_org", Value: []byte("b")},
		}
		expect.NoError(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
	producer.Close()

	settings := source.Settings{Name: "shop", Destination: hook.Destination{Type: "kafka", Brokers: cluster.ListenAddrs(), Topic: "events"}}
	queue, err := kafka.New(t.Context(), settings, broker.Link{Dial: network.DialContext})
	expect.NoError(t, err)
	defer queue.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	before := liveBytes()
	next := [partitions]int{0, 1, 2}
	for read := 0; read < count; {
		messages, err := queue.Fetch(ctx)
		expect.NoError(t, err)
		if grown := liveBytes() - before; grown > count*recordBytes/3 {
			t.Fatalf("%d MiB are in memory", grown>>20)
		}
		for _, message := range messages {
			n, err := strconv.Atoi(message.Header["n"])
			expect.NoError(t, err)
			expect.Equal(t, n, next[n%partitions])
			expect.Equal(t, message.Header["ce_org"], "") // since it is given twice
			next[n%partitions] += partitions
			read++
		}
		expect.NoError(t, queue.Ack(ctx))
	}
}
