package e2e

import (
	"os/exec"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestErasedBytesLeaveTheDiskThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	const personal = "Maria-da-Silva"
	for name, erasure := range map[string]string{"event": "DELETE /v1/events/one/data", "org": "DELETE /v1/orgs/acme"} {
		t.Run(name, func(t *testing.T) {
			database := testdb.SQLite(t)
			isOnDisk := func() bool {
				return exec.CommandContext(t.Context(), expect.Program(t, "grep"), "-rq", personal, database.Dir).Run() == nil
			}
			arauto := serve(t, database)
			acme := arauto.NewOrg("acme")
			acme.Call(202, "POST /v1/events", `{"type":"a","id":"one","data":"`+personal+`"}`)
			expect.Equal(t, isOnDisk(), true)
			acme.Call(204, erasure)
			arauto.kill()
			serve(t, database)
			testbed.Eventually(t, "the files hold it no more", func() bool { return !isOnDisk() })
		})
	}
}
