package server

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

var trusted = proxies{netip.MustParsePrefix("10.0.0.0/8")}

func TestOnlyATrustedProxyNamesTheCaller(t *testing.T) {
	for _, c := range []struct{ peer, forwardedFor, want string }{
		{"192.0.2.1", "192.0.2.9", "192.0.2.1"},
		{"10.0.0.1", "", "10.0.0.1"},
		{"::ffff:10.0.0.1", "192.0.2.9", "192.0.2.9"},
		{"10.0.0.1", "10.0.0.7, 192.0.2.8,192.0.2.9 , 10.0.0.2", "192.0.2.9"},
		{"10.0.0.1", "192.0.2.9:4711", "192.0.2.9"},
		{"10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"},
		{"10.0.0.1", "fe80::1%<script>", "fe80::1"},
		{"10.0.0.1", "192.0.2.9, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
	} {
		expect.Equal(t, trusted.caller(netip.MustParseAddr(c.peer), c.forwardedFor).String(), c.want)
	}
}

func FuzzACallerCannotChooseItsAddress(f *testing.F) {
	f.Add("10.0.0.2, [::1]:80")
	f.Fuzz(func(t *testing.T, claimed string) {
		proxy := netip.MustParseAddr("10.0.0.1")
		expect.Equal(t, trusted.caller(proxy, claimed+", 192.0.2.9").String(), "192.0.2.9")
		expect.Equal(t, strings.Trim(trusted.caller(proxy, claimed).String(), "0123456789abcdef.:"), "")
	})
}
