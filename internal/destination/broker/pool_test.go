package broker_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/destination/kafka"
	"github.com/arauto-webhooks/arauto/internal/destination/rabbitmq"
	"github.com/arauto-webhooks/arauto/internal/destination/s3"
	"github.com/arauto-webhooks/arauto/internal/destination/sqs"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newPool allows one loopback address. Every name resolves to a private address,
// and the dialer connects to nothing but loopback.
func newPool(t *testing.T, allowHTTP bool, sockets *guard.Sockets) *broker.Pool {
	kinds := map[string]broker.Kind{"rabbitmq": rabbitmq.Kind{}, "kafka": kafka.Kind{}, "sqs": sqs.Kind{}, "s3": s3.Kind{}}
	pool := broker.NewPool(kinds, guard.Guard{
		AllowHTTP:     allowHTTP,
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Sockets:       sockets,
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !strings.HasPrefix(address, "127.0.0.1:") {
				t.Errorf("%s was dialled", address)
				return nil, errors.ErrUnsupported
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}, nil)
	t.Cleanup(pool.CloseIdle)
	return pool
}

func eachKind(address string) []hook.Destination {
	return []hook.Destination{
		{Type: "rabbitmq", URL: "amqp://u:p@" + address, RoutingKey: "q"},
		{Type: "kafka", Brokers: []string{address}, Topic: "t", TLS: new(false)},
		{Type: "sqs", QueueURL: "http://" + address + "/1/q", Region: "r", AccessKeyID: "a", SecretAccessKey: "s"},
		{Type: "s3", Endpoint: "http://" + address, Bucket: "bucket", Region: "r", AccessKeyID: "a", SecretAccessKey: "s"},
	}
}

var refs atomic.Int64

func send(t *testing.T, pool *broker.Pool, to hook.Destination, timeout time.Duration) hook.Attempt {
	message := &hook.Message{
		Header: map[string][]string{"Content-Type": {"application/json"}},
		Body:   hook.Body{[]byte("{}")},
		ID:     "e",
	}
	return pool.Send(t.Context(), &hook.Webhook{Ref: refs.Add(1), Destination: to}, message, time.Now(), timeout)
}

func TestABlockedDestinationIsNeverDialled(t *testing.T) {
	cases := []struct {
		name      string
		address   string
		allowHTTP bool
	}{
		{name: "private address", address: "broker.test:1", allowHTTP: true},
		{name: "no TLS", address: "127.0.0.1:1", allowHTTP: false},
	}
	for _, c := range cases {
		for _, to := range eachKind(c.address) {
			t.Run(c.name+"/"+to.Type, func(t *testing.T) {
				pool := newPool(t, c.allowHTTP, nil)
				err := pool.CheckHosts(t.Context(), &hook.Webhook{Destination: to}, true)
				expect.Equal(t, hook.CodeOf(err), hook.CodeURLRefused)
				expect.Equal(t, send(t, pool, to, testbed.WaitTimeout).Fault, "blocked")
			})
		}
	}
}

// elsewhere is a listener on loopback that says it is at a private address.
type elsewhere struct{ net.Listener }

func (elsewhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(10, 0, 0, 2), Port: 9092} }

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestABlockedAddressThatABrokerAdvertisesIsNeverDialled(t *testing.T) {
	listener := listen(t)
	listenElsewhere := func(string, string) (net.Listener, error) { return elsewhere{listener}, nil }
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.ListenFn(listenElsewhere))
	expect.NoError(t, err)
	defer cluster.Close()
	attempt := send(t, newPool(t, true, nil), eachKind(listener.Addr().String())[1], 2*time.Second)
	expect.Contains(t, attempt.Fault+": "+attempt.Error, "blocked: ", "10.0.0.2 is a private address")
}

func TestASilentBrokerTimesOutAndKeepsNoSocket(t *testing.T) {
	pool := newPool(t, true, &guard.Sockets{Max: 1})
	for _, to := range eachKind(listen(t).Addr().String()) {
		testbed.Eventually(t, "the last socket is free", func() bool {
			return send(t, pool, to, 100*time.Millisecond).Fault == "timeout"
		})
	}
}

func TestARedirectIsNotFollowedAndAnEndlessResponseIsNotRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, "http://10.0.0.1/", http.StatusTemporaryRedirect)
		for {
			if _, err := w.Write(make([]byte, 4096)); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	for _, to := range eachKind(server.Listener.Addr().String())[2:] {
		expect.Equal(t, send(t, newPool(t, true, nil), to, testbed.WaitTimeout).Error, "HTTP 307")
	}
}

func TestMistakesInADestinationAreNamed(t *testing.T) {
	cases := []struct {
		name        string
		destination string
		want        string
	}{
		{
			name:        "unknown type",
			destination: `{"type":"nats"}`,
			want:        "destination.type",
		},
		{
			name:        "query in a URL",
			destination: `{"type":"rabbitmq","url":"amqps://u:secret@h?cacertfile=/a/file","routing_key":"q"}`,
			want:        "with no query",
		},
		{
			name:        "unescaped password",
			destination: `{"type":"rabbitmq","url":"amqps://u:secret#@h","routing_key":"q"}`,
			want:        "%23",
		},
		{
			name:        "field of another type",
			destination: `{"type":"rabbitmq","url":"amqps://h","topic":"t"}`,
			want:        "destination.topic: is not a field of the type rabbitmq",
		},
		{
			name:        "broker without a port",
			destination: `{"type":"kafka","brokers":["h"],"topic":"t"}`,
			want:        "destination.brokers[0]",
		},
		{
			name:        "space after a password",
			destination: `{"type":"kafka","brokers":["h:1"],"topic":"t","username":"u","password":"secret "}`,
			want:        "destination.password: has a space",
		},
		{
			name:        "missing key",
			destination: `{"type":"sqs","queue_url":"https://h/q","region":"r"}`,
			want:        "destination.access_key_id: is required",
		},
		{
			name:        "slash in a region",
			destination: `{"type":"s3","bucket":"abc","region":"r/x","access_key_id":"a","secret_access_key":"b"}`,
			want:        "destination.region",
		},
		{
			name:        "prefix that leaves the bucket",
			destination: `{"type":"s3","bucket":"abc","region":"r","prefix":"../","access_key_id":"a","secret_access_key":"b"}`,
			want:        "destination.prefix",
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			webhook := new(hook.Webhook)
			expect.NoError(t, json.Unmarshal([]byte(c.destination), &webhook.Destination))
			_, err := newPool(t, false, nil).Describe(webhook)
			expect.Error(t, err, c.want)
			expect.Lacks(t, err.Error(), "secret#", "secret@", "secret ")
		})
	}
}
