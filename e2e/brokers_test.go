package e2e

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/brokerserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// mostBrokerBytes is the largest message that the queues are set to take.
const mostBrokerBytes = 200_000

// broker is a real one or its stand-in, reached by its maker's own client.
type broker struct {
	// create makes a queue, a topic or a bucket.
	create func(name string)
	// destination is a webhook's JSON for one, with a password, and source the lines of its [[sources]].
	destination func(name, password string) string
	source      func(name string) string
	// ca signed its certificate, if it has one.
	ca string
	// read waits for some messages, and returns each lane's in order.
	read func(name string, count int) []brokerMessage
	// write adds messages, which stay in order within a group, from 0 to 2.
	write func(name string, messages ...brokerMessage)
	// stop ends it as a crash would. Where it keeps nothing on disk, only its connections are cut.
	stop, start func()
}

type brokerMessage struct {
	header http.Header
	body   string
	// key is a Kafka key, an SQS group or an object's name.
	key   string
	group int
}

func started(t *testing.T) func(*brokerserver.Server, error) *brokerserver.Server {
	return func(server *brokerserver.Server, err error) *brokerserver.Server {
		t.Helper()
		expect.Installed(t, !errors.Is(err, brokerserver.ErrNotInstalled), strings.TrimSuffix(fmt.Sprint(err), ": not installed"))
		if server != nil {
			t.Cleanup(func() { expect.NoError(t, server.Close()) })
		}
		expect.NoError(t, err)
		return server
	}
}

func newRabbitMQ(t *testing.T) *broker {
	authority := testbed.NewIdentity(t, "ca", nil)
	own := testbed.NewIdentity(t, "broker", authority)
	server := started(t)(brokerserver.NewRabbitMQ(own.Certificate, own.Key, mostBrokerBytes))
	with := func(work func(*amqp.Channel)) {
		conn := must(amqp.Dial(brokerserver.RabbitURL("amqp", server.Address)))
		defer func() { _ = conn.Close() }()
		work(must(conn.Channel()))
	}
	secure := brokerserver.RabbitURL("amqps", server.TLSAddress)
	return &broker{
		ca: authority.Certificate, stop: server.Crash, start: func() { expect.NoError(t, server.Start()) },
		create: func(name string) {
			with(func(channel *amqp.Channel) {
				must(channel.QueueDeclare(name, true, false, false, false, nil))
				expect.NoError(t, channel.QueueBind(name, name, "amq.direct", false, nil))
			})
		},
		destination: func(name, password string) string {
			address := strings.Replace(secure, url.QueryEscape(brokerserver.Password), url.QueryEscape(password), 1)
			return fmt.Sprintf(`{"type":"rabbitmq","url":%q,"exchange":"amq.direct","routing_key":%q}`, address, name)
		},
		source: func(name string) string {
			return fmt.Sprintf("type = 'rabbitmq'\nurl = %q\nqueue = %q\nca_file = %q", secure, name, writeFile(t, authority.Certificate))
		},
		read: func(name string, count int) (messages []brokerMessage) {
			with(func(channel *amqp.Channel) {
				testbed.Eventually(t, "the messages come", func() bool {
					for delivery, found, _ := channel.Get(name, true); found; delivery, found, _ = channel.Get(name, true) {
						message := brokerMessage{header: http.Header{}, body: string(delivery.Body)}
						for name, value := range delivery.Headers {
							message.header.Set(name, value.(string))
						}
						expect.Equal(t, delivery.DeliveryMode, amqp.Persistent)
						messages = append(messages, message)
					}
					return len(messages) >= count
				})
			})
			return messages
		},
		write: func(name string, messages ...brokerMessage) {
			with(func(channel *amqp.Channel) {
				expect.NoError(t, channel.Confirm(false))
				var confirmations []*amqp.DeferredConfirmation
				for _, message := range messages {
					publishing := amqp.Publishing{MessageId: rand.Text(), DeliveryMode: amqp.Persistent, Body: []byte(message.body), Headers: amqp.Table{}}
					for name := range message.header {
						publishing.Headers["cloudEvents_"+name] = message.header[name][0]
					}
					confirmations = append(confirmations, must(channel.PublishWithDeferredConfirm("", name, true, false, publishing)))
				}
				for _, confirmation := range confirmations {
					expect.Equal(t, confirmation.Wait(), true)
				}
			})
		},
	}
}

func newKafka(t *testing.T) *broker {
	authority := testbed.NewIdentity(t, "ca", nil)
	options := []kfake.Opt{
		kfake.NumBrokers(2), kfake.DataDir(t.TempDir()), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{testbed.NewIdentity(t, "broker", authority).Pair}}),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", brokerserver.User, brokerserver.Password),
		kfake.Superuser("SCRAM-SHA-256", brokerserver.User, brokerserver.Password), kfake.Superuser("SCRAM-SHA-512", brokerserver.User, brokerserver.Password),
	}
	cluster := must(kfake.NewCluster(options...))
	t.Cleanup(func() { cluster.Close() })
	addresses, roots := cluster.ListenAddrs(), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.Certificate))
	connect := func(more ...kgo.Opt) *kgo.Client {
		return must(kgo.NewClient(append(more, kgo.SeedBrokers(addresses...), kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
			kgo.SASL(plain.Auth{User: brokerserver.User, Pass: brokerserver.Password}.AsMechanism()))...))
	}
	seen, mechanisms := map[string]int{}, []string{"plain", "scram-sha-256", "scram-sha-512"}
	return &broker{
		ca: authority.Certificate, stop: func() { cluster.Close() },
		start: func() {
			port := func(i int) int { return int(netip.MustParseAddrPort(addresses[i]).Port()) }
			cluster = must(kfake.NewCluster(append(options, kfake.Ports(port(0), port(1)))...))
		},
		create: func(name string) {
			client, request := connect(), kmsg.NewPtrCreateTopicsRequest()
			defer client.Close()
			limit := kmsg.CreateTopicsRequestTopicConfig{Name: "max.message.bytes", Value: new(strconv.Itoa(mostBrokerBytes))}
			request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 3, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{limit}}}
			expect.Equal(t, must(request.RequestWith(t.Context(), client)).Topics[0].ErrorCode, 0)
		},
		destination: func(name, password string) string {
			mechanisms = append(mechanisms[1:], mechanisms[0])
			return fmt.Sprintf(`{"type":"kafka","brokers":[%q],"topic":%q,"mechanism":%q,"username":%q,"password":%q}`, addresses[0], name, mechanisms[0], brokerserver.User, password)
		},
		source: func(name string) string {
			return fmt.Sprintf("type = 'kafka'\nbrokers = [%q]\ntopic = %q\nmechanism = 'SCRAM-SHA-512'\nusername = %q\npassword = %q\nca_file = %q",
				addresses[0], name, brokerserver.User, brokerserver.Password, writeFile(t, authority.Certificate))
		},
		read: func(name string, count int) (messages []brokerMessage) {
			client := connect(kgo.ConsumeTopics(name))
			defer client.Close()
			ctx, cancel := context.WithTimeout(t.Context(), testbed.WaitTimeout)
			defer cancel()
			var records []*kgo.Record
			for ; len(records) < seen[name]+count; expect.NoError(t, ctx.Err()) {
				records = append(records, client.PollFetches(ctx).Records()...)
			}
			slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
			for _, record := range records[seen[name]:] {
				message := brokerMessage{header: http.Header{}, body: string(record.Value), key: string(record.Key)}
				for _, header := range record.Headers {
					message.header.Set(header.Key, string(header.Value))
				}
				messages = append(messages, message)
			}
			seen[name] = len(records)
			return messages
		},
		write: func(name string, messages ...brokerMessage) {
			// Small batches spread the messages over many fetches, but a batch must have room for the largest message.
			batchBytes := 4000
			for _, message := range messages {
				batchBytes = max(batchBytes, len(message.body)+1000)
			}
			client := connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(int32(batchBytes)))
			defer client.Close()
			var records []*kgo.Record
			for _, message := range messages {
				record := &kgo.Record{Topic: name, Partition: int32(message.group), Value: []byte(message.body)}
				for name, values := range message.header {
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: "ce_" + name, Value: []byte(values[0])})
				}
				records = append(records, record)
			}
			expect.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
		},
	}
}

func proxyTo(server *brokerserver.Server) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// behindASwitch returns the URL of a proxy, and a broker that turns that off and on.
func behindASwitch(t *testing.T, proxy http.Handler) (string, *broker) {
	var isOff atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if isOff.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	return front.URL, &broker{stop: func() { isOff.Store(true); front.CloseClientConnections() }, start: func() { isOff.Store(false) }}
}

func awsConfig(server *brokerserver.Server) aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: new("http://" + server.Address), HTTPClient: &http.Client{Transport: new(http.Transport)},
		Credentials: credentials.NewStaticCredentialsProvider(brokerserver.User, brokerserver.Password, ""),
	}
}

func awsFields(password string) string {
	return fmt.Sprintf(`"region":"us-east-1","access_key_id":%q,"secret_access_key":%q`, brokerserver.User, password)
}

func newSQS(t *testing.T) *broker {
	server := started(t)(brokerserver.NewMoto())
	client := sqs.NewFromConfig(awsConfig(server))
	front, b := behindASwitch(t, &orderlyMoto{moto: proxyTo(server), client: client})
	queueURL := func(name string) *string { return new(front + "/123456789012/" + name + ".fifo") }
	b.create = func(name string) {
		must(client.CreateQueue(t.Context(), &sqs.CreateQueueInput{
			QueueName: new(name + ".fifo"), Attributes: map[string]string{"FifoQueue": "true", "VisibilityTimeout": "3600", "MaximumMessageSize": strconv.Itoa(mostBrokerBytes)},
		}))
	}
	b.destination = func(name, password string) string {
		return fmt.Sprintf(`{"type":"sqs","queue_url":%q,%s}`, *queueURL(name), awsFields(password))
	}
	b.source = func(name string) string {
		return fmt.Sprintf("type = 'sqs'\nqueue_url = %q\nregion = 'us-east-1'", *queueURL(name))
	}
	b.read = func(name string, count int) (messages []brokerMessage) {
		testbed.Eventually(t, "the messages come", func() bool {
			input := &sqs.ReceiveMessageInput{
				QueueUrl: queueURL(name), MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"All"},
			}
			for _, received := range must(client.ReceiveMessage(t.Context(), input)).Messages {
				message, others := brokerMessage{header: http.Header{}, body: *received.Body, key: received.Attributes["MessageGroupId"]}, map[string]string{}
				for name, attribute := range received.MessageAttributes {
					message.header.Set(name, *attribute.StringValue)
				}
				expect.Equal(t, len(message.header) <= 10, true)
				_ = json.Unmarshal([]byte(message.header.Get("arauto-headers")), &others) // where there are any
				for name, value := range others {
					message.header.Set(name, value)
				}
				messages = append(messages, message)
				must(client.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: queueURL(name), ReceiptHandle: received.ReceiptHandle}))
			}
			return len(messages) >= count
		})
		return messages
	}
	b.write = func(name string, messages ...brokerMessage) {
		for _, message := range messages {
			input := &sqs.SendMessageInput{
				QueueUrl: queueURL(name), MessageBody: &message.body, MessageGroupId: new(strconv.Itoa(message.group)), MessageDeduplicationId: new(rand.Text()),
				MessageAttributes: map[string]sqstypes.MessageAttributeValue{},
			}
			for name, values := range message.header {
				input.MessageAttributes["ce-"+name] = sqstypes.MessageAttributeValue{DataType: new("String"), StringValue: &values[0]}
			}
			must(client.SendMessage(t.Context(), input))
		}
	}
	return b
}

func newS3(t *testing.T) *broker {
	const prefix = "São João/a+b "
	server := started(t)(brokerserver.NewSeaweedFS())
	front, b := behindASwitch(t, proxyTo(server))
	client, seen := s3.NewFromConfig(awsConfig(server), func(o *s3.Options) { o.UsePathStyle = true }), map[string]bool{}
	b.create = func(name string) {
		testbed.Eventually(t, "it takes an object", func() bool {
			_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name}) // which the put shows to have worked
			_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &name, Key: new("probe"), Body: strings.NewReader(strings.Repeat("x", 5000))})
			return err == nil
		})
	}
	b.destination = func(name, password string) string {
		return fmt.Sprintf(`{"type":"s3","endpoint":%q,"bucket":%q,"prefix":%q,%s}`, front, name, prefix+"-", awsFields(password))
	}
	b.read = func(name string, count int) (messages []brokerMessage) {
		testbed.Eventually(t, "the objects come", func() bool {
			for _, listed := range must(client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &name, Prefix: new(prefix)})).Contents {
				if seen[name+*listed.Key] {
					continue
				}
				object := must(client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &name, Key: listed.Key}))
				message := brokerMessage{header: http.Header{}, body: string(must(io.ReadAll(object.Body))), key: *listed.Key}
				for name, value := range object.Metadata {
					message.header.Set(name, value)
				}
				messages, seen[name+*listed.Key] = append(messages, message), object.Body.Close() == nil
			}
			return len(messages) >= count
		})
		return messages
	}
	return b
}
