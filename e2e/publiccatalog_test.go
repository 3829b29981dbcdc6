package e2e

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestThePublicCatalogOnAPhone(t *testing.T) {
	site := newSite(t, testdb.SQLite(t), "--public-catalog", "--brand-name", "Octo", "--brand-color", "#0b6b3a")
	walk(t, "public.js", site.variables...)
}
