package alert

import (
	"net/netip"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEHLOGivesAFullNameOrAnAddress(t *testing.T) {
	for _, c := range []struct{ machine, publicURL, local, want string }{
		{"a.example.com", "https://hooks.example.com", "10.0.0.1", "a.example.com"},
		{"3f2a9c", "https://Pão.example.:8443", "10.0.0.1", "xn--po-sia.example"},
		{"3f2a9c", "http://127.0.0.1:8080", "::ffff:10.0.0.1", "[10.0.0.1]"},
		{"", "http://localhost", "fe80::1%eth0", "[IPv6:fe80::1]"},
	} {
		expect.Equal(t, helloName(c.machine, c.publicURL, netip.MustParseAddr(c.local)), c.want)
	}
}
