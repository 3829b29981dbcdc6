package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestATypeKeepsItsSlashesAndColons(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		arauto.Call(200, "PUT /v1/event-types/orders%2Fcreate", `{"description":"An order was made."}`).
			Has("name", "orders/create")
		id := acme.Call(201, "POST /v1/webhooks", `{"url":"`+receiver.URL+`","events":["orders/*","*:paid"]}`).Field("id")
		acme.Publish("orders/create", "orders.create", "invoice:paid", "invoice.line:paid", "invoice:void")

		acme.Await("/v1/webhooks/"+id+"/deliveries?status=succeeded", "data.*.event_type", "invoice:paid orders/create")
		acme.Get("/v1/webhook-events?type=*:paid,orders/*").Has("data.*.type", "orders/create invoice:paid")
		acme.Get("/v1/webhook-events?type=invoice.*:paid").Has("data.*.type", "invoice.line:paid")
	})
}
