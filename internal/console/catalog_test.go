package console_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestAddingATypeUnderAnArchivedNameKeepsItsSchema(t *testing.T) {
	arauto := testbed.Start(t, testdb.SQLite(t))
	arauto.Call(200, "PUT /v1/event-types/a", `{"archived":true,"enforce":true,"schema":{"required":["total"]},"group":"Orders"}`)
	byKey(t, arauto.Caller).expect(200, "POST /console/catalog/edit", "name", "a", "description", "back", "example", `{ "total": 1 }`)
	arauto.Get("/v1/event-types/a").Has("archived", "false", "description", "back", "example", `{"total":1}`,
		"enforce", "true", "schema", `{"required":["total"]}`, "group", "Orders")
}
