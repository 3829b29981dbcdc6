package console_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestOnlyAFullPortalLinkDownloadsTheExport(t *testing.T) {
	const download = acmePages + "/export/data.jsonl"
	s := openShop(t, testdb.SQLite(t))

	manager := signInByLink(t, s.acme, `{}`)
	expect.Contains(t, manager.read(acmePages+"/export"), "Download the export", download)
	expect.Contains(t, manager.read(download), payload, `{"kind":"end"`)

	for _, options := range []string{`{"read_only":true}`, `{"manage_keys":false}`} {
		limited := signInByLink(t, s.acme, options)
		expect.Lacks(t, limited.read(acmePages+"/webhooks"), acmePages+"/export")
		limited.expect(403, "GET "+download)
	}
}
