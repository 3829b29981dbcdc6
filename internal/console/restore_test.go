package console_test

import (
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestOnlyTheOperatorIsToldOfARestore(t *testing.T) {
	original := testdb.SQLite(t)
	restored := testdb.SQLite(t)
	testbed.Start(t, original).NewOrg("acme")
	storage := &server.Storage{DataDir: original.Dir}
	expect.NoError(t, storage.Backup(t.Context(), filepath.Join(restored.Dir, "arauto.db")))
	arauto := testbed.Start(t, restored)

	operator := signInByKey(t, arauto.Caller)
	expect.Contains(t, operator.read("/console/orgs"), "restored from a backup", "Repeat the erasures")
	inPortuguese := operator.read("/console/orgs?lang=pt-BR")
	expect.Contains(t, inPortuguese, "restaurado de um backup", "Repita os apagamentos")
	expect.Lacks(t, inPortuguese, "restored from a backup")

	customer := signInByLink(t, arauto.With("Arauto-Org", "acme"), `{}`).read(acmePages + "/webhooks")
	expect.Contains(t, customer, "Sending is on hold")
	expect.Lacks(t, customer, "backup")
}
