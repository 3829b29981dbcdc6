package hostname_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestALookAlikeOfPunctuationCannotChangeWhereAURLPoints(t *testing.T) {
	for _, name := range []string{"a.example：22", "a.example／b", "a＠b.example", "\u00ad", "fe80::1%ãth0", "Plain.Example"} {
		expect.Equal(t, hostname.ASCII(name), name)
	}
}

func TestOnlyNamesUnderLocalhostAreLocal(t *testing.T) {
	for name, want := range map[string]bool{"localhost": true, "a.b.LocalHost.": true, "notlocalhost": false, "localhost.example.com": false} {
		expect.Equal(t, hostname.IsLocal(name), want)
	}
}
