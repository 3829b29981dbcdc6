package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const awsKeys = `"region":"us-east-1","access_key_id":"a","secret_access_key":"s"`

func orgWithDestinations(t *testing.T) *testbed.Caller {
	allowAll := func(s *server.Settings) { s.Destinations = []string{"kafka", "rabbitmq", "sqs", "s3"} }
	return startServer(t, testdb.SQLite(t), allowAll).NewOrg("acme")
}

func TestHeadersThatADestinationWouldRejectAreRejectedWhenSaved(t *testing.T) {
	t.Parallel()
	acme := orgWithDestinations(t)
	store := testbed.NewReceiver(t)
	store.SetStatus(200)
	create := func(status int, destination, name, value string) *testbed.Response {
		return acme.Call(status, "POST /v1/webhooks",
			fmt.Sprintf(`{"events":["*"],"destination":{%s},"headers":{%q:"%s"}}`, destination, name, value))
	}
	bucket := `"type":"s3","bucket":"acme","endpoint":"` + store.URL + `",` + awsKeys
	exchange := `"type":"rabbitmq","url":"amqp://127.0.0.1:1","routing_key":"q"`
	queue := `"type":"sqs","queue_url":"` + store.URL + `/1/q",` + awsKeys

	create(422, bucket, "X-Note", strings.Repeat("x", 2100)).Has("field", "headers", "code", "limit_exceeded")
	create(422, bucket, "X-Note", strings.Repeat("x", 1900)).Has("field", "headers") // The signatures count too.
	create(422, bucket, "X-Note", strings.Repeat("é", 400)).Has("field", "headers")  // S3 needs the value encoded.
	create(422, exchange, "CC", "x").Has("field", "headers.CC")
	expect.Contains(t, create(422, exchange, strings.Repeat("n", 256), "x").Body, "255 bytes")
	create(422, queue, "X-Note", `\uffff`).Has("field", "headers.X-Note")
	create(422, queue, "arauto-headers", "x").Has("field", "headers.arauto-headers")

	path := create(201, bucket, "X-Note", strings.Repeat("x", 1000)).Header.Get("Location")
	acme.Call(422, "PATCH "+path, `{"headers":{"X-Note":"`, strings.Repeat("x", 2100), `"}}`).Has("field", "headers")
	acme.Publish("a")
	expect.Equal(t, len(store.Next().Header.Get("X-Amz-Meta-X-Note")), 1000)

	// Each secret that overlaps adds a signature.
	nearlyFull := create(201, bucket, "X-Note", strings.Repeat("x", 1250)).Header.Get("Location")
	var rotation *testbed.Response
	for rotation == nil || rotation.Status == 200 {
		var err error
		rotation, err = acme.Try("POST "+nearlyFull+"/rotate-secret", "")
		expect.NoError(t, err)
	}
	rotation.Has("field", "headers")
	acme.Call(200, "POST "+nearlyFull+"/rotate-secret", `{"overlap_hours":0}`)
}

func TestAnEndpointThatEndsInTheBucketsNameWorks(t *testing.T) {
	t.Parallel()
	acme := orgWithDestinations(t)
	store := testbed.NewReceiver(t)
	store.SetStatus(200)
	pasted := `"destination":{"type":"s3","bucket":"acme","prefix":"in/","endpoint":"` + store.URL + `/acme/",` + awsKeys + `}`
	path := acme.Call(201, "POST /v1/webhooks", `{"events":["*"],`, pasted, `}`).
		Has("destination.endpoint", store.URL).Header.Get("Location")
	acme.Call(200, "PATCH "+path, "{", strings.Replace(pasted, `"s"`, `"***"`, 1), "}")
	id := acme.Publish("a")
	expect.Equal(t, store.Next().URI, "/acme/in/00000000000000000001-"+id+".json")
}

func TestAChatStarterBringsItsServicesRateAndQuery(t *testing.T) {
	t.Parallel()
	acme := startServer(t, testdb.SQLite(t)).NewOrg("acme")
	chat := testbed.NewReceiver(t)
	starters := acme.Get("/v1/transform-starters").Has("data.*.max_requests_per_second", "0.5 1 1")
	discord := fmt.Sprintf(`"transform":{"body":%q}`, starters.Field("data.0.body"))
	slack := fmt.Sprintf(`"transform":{"body":%q}`, starters.Field("data.1.body")+"// edited")

	webhook := acme.NewWebhook(chat.URL+"/hook?thread_id=1", discord)
	acme.Get(webhook.Path).Has("max_requests_per_second", "0.5")
	acme.Publish("a")
	expect.Equal(t, chat.Next().URI, "/hook?thread_id=1&wait=true")
	acme.Call(200, "PATCH "+webhook.Path, `{"url":"`, chat.URL, `/new"}`).Has("url", chat.URL+"/new?wait=true")
	acme.Call(200, "PATCH "+webhook.Path, `{"max_requests_per_second":2}`)
	acme.Call(200, "PATCH "+webhook.Path, "{", discord, "}").
		Has("max_requests_per_second", "2", "url", chat.URL+"/new?wait=true")

	acme.Call(200, "PATCH "+acme.NewWebhook(chat.URL).Path, "{", slack, "}").
		Has("max_requests_per_second", "1", "url", chat.URL)
	acme.Get(acme.NewWebhook(chat.URL, slack, `"max_requests_per_second":5`).Path).Has("max_requests_per_second", "5")
}
