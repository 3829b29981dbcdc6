package server

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

var trusted = proxies{netip.MustParsePrefix("10.0.0.0/8")}

func TestOnlyATrustedProxyNamesTheCaller(t *testing.T) {
	cases := []struct{ name, peer, forwardedFor, want string }{
		{"an untrusted peer", "192.0.2.1", "192.0.2.9", "192.0.2.1"},
		{"no header", "10.0.0.1", "", "10.0.0.1"},
		{"a proxy in IPv6 form", "::ffff:10.0.0.1", "192.0.2.9", "192.0.2.9"},
		{"the last untrusted hop", "10.0.0.1", "10.0.0.7, 192.0.2.8,192.0.2.9 , 10.0.0.2", "192.0.2.9"},
		{"IPv4 with a port", "10.0.0.1", "192.0.2.9:4711", "192.0.2.9"},
		{"IPv6 with a port", "10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"},
		{"a zone is dropped", "10.0.0.1", "fe80::1%<script>", "fe80::1"},
		{"an unreadable hop", "10.0.0.1", "192.0.2.9, unknown, 10.0.0.2", "10.0.0.2"},
		{"only proxies", "10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, trusted.caller(netip.MustParseAddr(c.peer), c.forwardedFor).String(), c.want)
		})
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
