package api_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTheBacklogsNextPageSkipsNothingWhenAnEarlierRowIsGone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := startServer(t, database)
		receiver := testbed.NewReceiver(t)
		acme := arauto.NewOrg("acme")
		var ids []string
		// The first webhook ends up with the most pending deliveries, and with the oldest one.
		for range 4 {
			ids = append(ids, acme.NewWebhook(receiver.URL, `"status":"paused"`).ID)
			acme.Publish("a")
		}
		for i, sort := range []string{"pending", "age"} {
			list := "/v1/backlog?by=webhook&limit=1&sort=" + sort
			cursor := arauto.Get(list).Has("data.*.webhook_id", ids[i]).Field("next_cursor")
			acme.Call(204, "DELETE /v1/webhooks/"+ids[i])
			arauto.Get(list+"&cursor="+cursor).Has("data.*.webhook_id", ids[i+1])
		}
	})
}
