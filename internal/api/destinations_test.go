package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestADestinationsCredentialsAreSealedMaskedAndStayWithTheirHost(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		acme := startServer(t, database, func(s *server.Settings) { s.Destinations = []string{"kafka", "rabbitmq"} }).NewOrg("acme")
		kafka := func(port, password string) string {
			return `"destination":{"type":"kafka","brokers":["127.0.0.1:` + port + `"],"topic":"t","username":"u","password":"` + password + `"}`
		}
		acme.Call(422, "POST /v1/webhooks", `{"events":["*"]}`).Has("field", "url")
		acme.Call(422, "POST /v1/webhooks", `{"events":["*"],"url":"http://127.0.0.1:1/",`+kafka("1", "p")+`}`).
			Has("field", "destination")
		acme.Call(422, "POST /v1/webhooks", `{"events":["*"],"destination":{"type":"s3"}}`).
			Has("field", "destination.type")
		path := acme.Call(201, "POST /v1/webhooks",
			`{"events":["*"],"headers":{"X-Key":"k"},`+kafka("1", "the-password")+`}`).
			Has("url", "kafka://127.0.0.1:1/t", "destination.password", "***", "destination.tls", "true",
				"destination.mechanism", "plain").Header.Get("Location")
		acme.Call(200, "PATCH "+path, `{"description":"d"}`).Has("destination.topic", "t")
		acme.Call(200, "PATCH "+path, `{`+kafka("1", "***")+`}`)
		acme.Call(422, "PATCH "+path, `{`+kafka("2", "***")+`}`).Has("field", "destination")
		acme.Call(422, "PATCH "+path, `{`+kafka("2", "other")+`}`).Has("field", "headers")
		acme.Call(422, "PATCH "+path, `{"destination":null}`).Has("field", "url")
		acme.Call(200, "PATCH "+path,
			`{"headers":null,"destination":{"type":"rabbitmq","url":"amqp://u:the-password@127.0.0.1:1/v","routing_key":"q"}}`).
			Has("url", "amqp://***@127.0.0.1:1/v?exchange=&routing_key=q", "destination.url", "amqp://***@127.0.0.1:1/v")
		acme.Call(422, "PATCH "+path,
			`{"destination":{"type":"rabbitmq","url":"amqp://***@127.0.0.1:2/v","routing_key":"q"}}`).
			Has("field", "destination")
		acme.Call(200, "PATCH "+path, `{"url":"http://127.0.0.1:1/"}`).Has("destination", "")
		expect.Lacks(t, acme.Get("/v1/audit").Body, "the-password")
		if database.Dir != "" {
			expect.Equal(t, isOnDisk(t, database, "the-password"), false)
		}
	})
}
