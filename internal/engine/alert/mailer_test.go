package alert

import (
	"net/netip"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEHLOGivesAFullNameOrAnAddress(t *testing.T) {
	cases := []struct{ name, machine, publicURL, local, want string }{
		{"the machine's full name", "a.example.com", "https://hooks.example.com", "10.0.0.1", "a.example.com"},
		{"the public URL's host", "3f2a9c", "https://Pão.example.:8443", "10.0.0.1", "xn--po-sia.example"},
		{"an IPv4 address", "3f2a9c", "http://127.0.0.1:8080", "::ffff:10.0.0.1", "[10.0.0.1]"},
		{"an IPv6 address", "", "http://localhost", "fe80::1%eth0", "[IPv6:fe80::1]"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, helloName(c.machine, c.publicURL, netip.MustParseAddr(c.local)), c.want)
		})
	}
}
