package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/brokerserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// rabbit is a channel to a RabbitMQ that confirms what is published.
type rabbit struct {
	*amqp.Channel
	t   *testing.T
	url string
}

func TestRabbitMQAsASource(t *testing.T) {
	t.Parallel()
	server := started(t)(brokerserver.NewRabbitMQ("", "", 4<<20))
	url := brokerserver.RabbitURL("amqp", server.Address)
	for name, test := range map[string]func(*testing.T, *rabbit){
		"org headers":            testOrgHeaders,
		"database outage":        testDatabaseOutage,
		"failing writes":         testWritesThatFailOnALiveDatabase,
		"stream":                 testStreamIsRejected,
		"single active consumer": testSingleActiveConsumerNeedsNoFlag,
		"delivery counts":        testDeliveryCountsAreNotPartOfAMessage,
		"large backlog":          testLargeBacklog,
	} {
		t.Run(name, func(t *testing.T) {
			conn := must(amqp.Dial(url))
			defer func() { _ = conn.Close() }()
			channel := must(conn.Channel())
			expect.NoError(t, channel.Confirm(false))
			test(t, &rabbit{Channel: channel, t: t, url: url})
		})
	}
}

// declare makes a queue, and returns the settings of a source of the same name, whose default org is acme.
func (r *rabbit) declare(queue string, arguments amqp.Table) string {
	must(r.QueueDeclare(queue, true, false, false, false, arguments))
	return fmt.Sprintf("[[sources]]\nname = %q\ntype = 'rabbitmq'\norg = 'acme'\nurl = %q\nqueue = %[1]q\n", queue, r.url)
}

func (r *rabbit) publish(queue string, messages ...amqp.Publishing) {
	var confirmations []*amqp.DeferredConfirmation
	for _, message := range messages {
		confirmations = append(confirmations, must(r.PublishWithDeferredConfirm("", queue, true, false, message)))
	}
	for _, confirmation := range confirmations {
		expect.Equal(r.t, confirmation.Wait(), true)
	}
}

func (r *rabbit) consumers(queue string) int {
	return must(r.QueueDeclarePassive(queue, true, false, false, false, nil)).Consumers
}

func eventOfType(eventType string, data int) amqp.Publishing {
	return amqp.Publishing{Body: fmt.Appendf(nil, `{"type":%q,"data":%d}`, eventType, data)}
}

// withOrg returns a database in which the org acme exists.
func withOrg(t *testing.T, database testdb.Database) testdb.Database {
	arauto := serve(t, database)
	arauto.NewOrg("acme")
	arauto.stop()
	return database
}

func (n *node) awaitSourceUp(source string, want float64) {
	series := fmt.Sprintf("arauto_source_up{source=%q}", source)
	testbed.Eventually(n.t, fmt.Sprint(series, " is ", want), func() bool { return n.metric(series) == want })
}

func testOrgHeaders(t *testing.T, r *rabbit) {
	requireNodePackages(t)
	arauto := serve(t, testdb.SQLite(t), "--config", writeFile(t, r.declare("orgs", nil)))
	acme := arauto.NewOrg("acme")
	for _, id := range []int{7, 42, 300, 70000} {
		arauto.Call(201, "POST /v1/orgs", fmt.Sprintf(`{"id":%d,"name":"n"}`, id))
	}
	arauto.NewOrg("42")
	publisher := launch(t, exec.CommandContext(t.Context(), "node", "testdata/node/amqplib.js", r.url, "orgs"))
	expect.Equal(t, publisher.wait(), 0)

	acme.Await("/v1/webhook-events", "data.*.data", "absent")
	for org, forms := range map[string]string{
		"id:7": "int8 bytes double uint8 uint16 uint32 int64 explicit", "id:300": "int16", "id:70000": "int32",
		"external:42": "external", "id:42": "",
	} {
		arauto.With("Arauto-Org", org).Get("/v1/webhook-events").Has("data.*.data", forms)
	}
	rejected := arauto.Await("/v1/rejected-messages", "data.*.headers.cloudEvents_id", "ambiguous fraction boolean void empty table list")
	rejected.Has("data.*.org_id", "null null null null null null null")
	expect.Contains(t, rejected.Field("data.0.reason"), "id:42", "external:42")
	arauto.Call(409, "POST /v1/rejected-messages/"+rejected.Field("data.0.id")+"/retry").Has("code", "ambiguous_org")
	arauto.Call(422, "POST /v1/rejected-messages/"+rejected.Field("data.2.id")+"/retry").Has("field", "org")
}

// testDatabaseOutage has each broker delete a message that is delivered more often than it must be.
func testDatabaseOutage(t *testing.T, r *rabbit) {
	const count = 50
	postgres, err := pgserver.New("fsync=off")
	testdb.Require(t, err)
	defer func() { expect.NoError(t, postgres.Close()) }()
	config := r.declare("held", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0})
	config += r.declare("expired", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-consumer-timeout": 3000})

	kafka := newKafka(t)
	kafka.create("events")
	config += "[[sources]]\nname = 'kafka'\norg = 'acme'\n" + kafka.source("events") + "\n"

	moto := sqs.NewFromConfig(awsConfig(started(t)(brokerserver.NewMoto())))
	must(moto.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("dead")}))
	queueURL := must(moto.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("events"), Attributes: map[string]string{
		"VisibilityTimeout": "3",
		"RedrivePolicy":     `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:123456789012:dead","maxReceiveCount":1}`,
	}})).QueueUrl
	config += fmt.Sprintf("[[sources]]\nname = 'sqs'\norg = 'acme'\ntype = 'sqs'\nqueue_url = %q\nregion = 'us-east-1'\n"+
		"access_key_id = 'a'\nsecret_access_key = 'b'\n", *queueURL)
	sendToSQS := func(eventType string) {
		must(moto.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queueURL, MessageBody: new(string(eventOfType(eventType, 0).Body))}))
	}

	sources := []string{"held", "expired", "kafka", "sqs"}
	sendToSQS("first") // which ends the first long poll
	arauto := serve(t, withOrg(t, testdb.Database{URL: postgres.URL}), "--config", writeFile(t, config), "--metrics-listen=127.0.0.1:0")
	// This port takes no key, so it needs no database.
	monitor := &node{arauto.process, arauto.As("").At(arauto.await(`serving metrics" url=(\S+)/metrics`))}
	for _, source := range sources {
		monitor.awaitSourceUp(source, 1)
	}

	postgres.Crash()
	sendToSQS("sqs")
	var want []string
	for n := range count {
		r.publish("held", eventOfType("held", n))
		r.publish("expired", eventOfType("expired", n))
		want = append(want, strconv.Itoa(n))
	}
	kafka.write("events", brokerMessage{body: `{"type":"kafka","data":0}`})
	testbed.Eventually(t, "every source waits", func() bool {
		for _, source := range sources {
			if !regexp.MustCompile(source + `.*which will be retried`).MatchString(arauto.stderr.String()) {
				return false
			}
		}
		return true
	})
	testbed.Eventually(t, "the consumer times out", func() bool { return r.consumers("expired") == 0 })
	expect.Equal(t, r.consumers("held"), 1)
	expect.Equal(t, len(must(moto.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queueURL})).Messages), 0)
	attributes := must(moto.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: queueURL, AttributeNames: allAttributes}))
	expect.Equal(t, attributes.Attributes["ApproximateNumberOfMessagesNotVisible"], "1")
	for _, source := range sources {
		monitor.awaitSourceUp(source, 0)
	}

	expect.NoError(t, postgres.Start())
	for _, source := range sources {
		monitor.awaitSourceUp(source, 1)
	}
	acme := arauto.With("Arauto-Org", "acme")
	for source, data := range map[string]string{"held": strings.Join(want, " "), "expired": strings.Join(want, " "), "kafka": "0", "sqs": "0"} {
		acme.Await("/v1/webhook-events?limit=200&type="+source, "data.*.data", data)
	}
	arauto.kill()
}

var allAttributes = []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll}

func testWritesThatFailOnALiveDatabase(t *testing.T, r *rabbit) {
	config := r.declare("failing", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-consumer-timeout": 1000})
	database := withOrg(t, testdb.Postgres(t))
	testdb.Exec(t, database.URL, `CREATE SEQUENCE tries;
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('tries'); RAISE check_violation; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION fail()`)
	countTries := func() int { return must(strconv.Atoi(database.Query(t, "SELECT last_value FROM tries")[0])) }
	r.publish("failing", eventOfType("a", 1), eventOfType("a", 1), eventOfType("a", 2))
	arauto := serve(t, database, "--config", writeFile(t, config))
	arauto.await("(which will be retried)")
	testbed.Eventually(t, "the consumer times out", func() bool { return r.consumers("failing") == 0 })
	tries := countTries()
	testbed.Eventually(t, "it has tried twice more", func() bool {
		expect.Equal(t, r.consumers("failing"), 0)
		return countTries() >= tries+2
	})

	testdb.Exec(t, database.URL, "DROP TRIGGER fail ON events")
	arauto.With("Arauto-Org", "acme").Await("/v1/webhook-events", "data.*.data", "1 1 2")
}

func testStreamIsRejected(t *testing.T, r *rabbit) {
	config := writeFile(t, r.declare("log", amqp.Table{"x-queue-type": "stream"}))
	_, stderr := run(t, 1, serveArgs(testdb.SQLite(t), "--config", config)...)
	expect.Contains(t, stderr, `sources[0]: queue: "log" is a stream`)
	stdout, _ := run(t, 1, "doctor", "--json", "--config", config)
	expect.Contains(t, stdout, `"source log","verdict":"problem"`, "is a stream")

	// A queue that is not there at the start is checked when it comes.
	must(r.QueueDelete("log", false, false, false))
	arauto := serve(t, testdb.SQLite(t), "--config", config)
	r.declare("log", amqp.Table{"x-queue-type": "stream"})
	arauto.await("(is a stream)")
	arauto.awaitSourceUp("log", 0)
}

func testSingleActiveConsumerNeedsNoFlag(t *testing.T, r *rabbit) {
	config := writeFile(t, r.declare("single", amqp.Table{"x-single-active-consumer": true}))
	database := withOrg(t, testdb.Postgres(t))
	first := serve(t, database, "--config", config)
	r.publish("single", eventOfType("a", 1))
	first.With("Arauto-Org", "acme").Await("/v1/webhook-events", "data.*.data", "1")

	second := serve(t, database, "--config", config)
	second.awaitSourceUp("single", 1)
	first.stop()
	r.publish("single", eventOfType("a", 2))
	second.With("Arauto-Org", "acme").Await("/v1/webhook-events", "data.*.data", "1 2")
}

// RabbitMQ 4.3 sets x-acquired-count itself. Here the publisher does, and a classic queue passes it on.
func testDeliveryCountsAreNotPartOfAMessage(t *testing.T, r *rabbit) {
	arauto := serve(t, testdb.SQLite(t), "--config", writeFile(t, r.declare("counted", nil)))
	for count := range 3 {
		headers := amqp.Table{"x-acquired-count": int64(count), "x-delivery-count": int64(count)}
		r.publish("counted", amqp.Publishing{MessageId: "same", Body: []byte("bad"), Headers: headers})
	}
	r.publish("counted", amqp.Publishing{MessageId: "same", Body: []byte("last")})
	arauto.Await("/v1/rejected-messages", "data.*.body", "bad last")
}

func testLargeBacklog(t *testing.T, r *rabbit) {
	if runtime.GOOS != "linux" {
		t.Skip("the peak memory is read from /proc")
	}
	const count, messageBytes = 400, 1_000_000
	config := writeFile(t, r.declare("large", nil))
	body := fmt.Appendf(nil, `{"type":"a","data":%q}`, strings.Repeat("x", messageBytes))
	for range count {
		r.publish("large", amqp.Publishing{Body: body})
	}
	arauto := serve(t, withOrg(t, testdb.SQLite(t)), "--config", config)
	testbed.Eventually(t, "all are published", func() bool {
		return arauto.metric(`arauto_source_messages_total{result="published",source="large"}`) == count
	})
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", arauto.command.Process.Pid)))
	peak := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))) << 10
	t.Logf("peak memory: %d MiB", peak>>20)
	expect.Equal(t, peak < count*messageBytes, true)
}
