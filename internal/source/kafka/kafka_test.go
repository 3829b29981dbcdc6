package kafka_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
	"github.com/arauto-webhooks/arauto/internal/source/kafka"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestClosingDoesNotWaitForARebalance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		cluster, err := kfake.NewCluster(kfake.ListenFn(network.Listen), kfake.Ports(9092), kfake.SeedTopics(1, "events"))
		expect.NoError(t, err)
		defer cluster.Close()
		var isJoining atomic.Bool
		cluster.ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			isJoining.Store(true)
			return nil, nil, true // no answer, as while the group waits for a member that has died
		})
		settings := source.Settings{Name: "shop", Destination: hook.Destination{Type: "kafka", Brokers: cluster.ListenAddrs(), Topic: "events"}}
		queue, err := kafka.New(t.Context(), settings, broker.Link{Dial: network.DialContext})
		expect.NoError(t, err)
		_, err = queue.Fetch(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, isJoining.Load(), true)

		began := time.Now()
		queue.Close()
		expect.Equal(t, time.Since(began), 2*time.Second)
	})
}
