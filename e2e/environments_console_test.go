package e2e

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestTwoTabsAndBackKeepTheirEnvironments(t *testing.T) {
	site := newSite(t, testdb.SQLite(t))
	site.NewOrg("acme").Publish("order.live")
	site.With("Arauto-Environment", "test").NewOrg("acme").Publish("order.test")
	walk(t, "environments.js", site.variables...)
}

func TestTheCommandLineMakesALinkThatSwitches(t *testing.T) {
	arauto := serve(t, testdb.SQLite(t))
	arauto.NewOrg("acme")
	arauto.With("Arauto-Environment", "test").NewOrg("acme")

	const script = "arauto org portal acme --switch-environments"
	printed := shell(t, script, pathWithBinary(), "ARAUTO_SERVER="+arauto.URL, "ARAUTO_KEY="+arauto.Key)
	expect.Contains(t, printed, "switches environments")
}
