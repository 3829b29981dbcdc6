package guard_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// No test in this package opens a socket or asks DNS. Every guard comes from offline, which replaces both.

const publicAddress = "93.184.216.34"

// offline returns a guard that resolves every name to the given addresses, and fails the test if it dials.
func offline(t *testing.T, addresses ...string) *guard.Guard {
	return &guard.Guard{
		Resolve: resolvingTo(addresses...),
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("%s was dialled, want no dial", address)
			return nil, net.ErrClosed
		},
	}
}

func resolvingTo(addresses ...string) guard.Resolver {
	return func(context.Context, string, string) ([]netip.Addr, error) {
		var resolved []netip.Addr
		for _, address := range addresses {
			resolved = append(resolved, netip.MustParseAddr(address))
		}
		return resolved, nil
	}
}

func allowing(t *testing.T, base *guard.Guard, networks ...string) *guard.Guard {
	t.Helper()
	wider, err := base.Allowing(networks)
	expect.NoError(t, err)
	return wider
}

func expectBlocked(t *testing.T, err error, kind string) {
	t.Helper()
	if !errors.Is(err, guard.ErrBlocked) {
		t.Fatalf("got the error %v, want a block of a %s address", err, kind)
	}
	expect.Error(t, err, "is a "+kind+" address", "--allow-networks")
}

func TestAnAddressThatIsNotPublicIsBlocked(t *testing.T) {
	cases := []struct {
		name  string
		hosts string
		kind  string
	}{
		{"loopback", "127.0.0.1 127.9.9.9 ::1", "loopback"},
		{"loopback mapped to IPv6", "::ffff:127.0.0.1", "loopback"},
		{"loopback in the forms of inet_aton", "2130706433 0x7f.1 0177.0.0.1", "loopback"},
		{"names for this machine", "localhost localhost. LOCALHOST app.localhost", "loopback"},
		{"private", "10.0.0.1 172.16.0.1 192.168.1.1 fd00::1 ::ffff:10.0.0.1", "private"},
		{"link-local", "169.254.1.1 fe80::1%eth0", "link-local"},
		{"unspecified", "0.0.0.0 ::", "reserved"},
		{"special ranges", "100.64.0.1 192.0.2.1 224.0.0.1 255.255.255.255", "reserved"},
		{"IPv4 inside IPv6 transition addresses", "64:ff9b::7f00:1 2002:7f00:1::", "reserved"},
	}
	for _, c := range cases {
		for host := range strings.FieldsSeq(c.hosts) {
			t.Run(c.name+"/"+host, func(t *testing.T) {
				g := offline(t, publicAddress)
				var reasons []string
				g.OnBlock = func(reason string) { reasons = append(reasons, reason) }

				expectBlocked(t, g.CheckHostText(host), c.kind)
				expectBlocked(t, g.CheckHost(t.Context(), host), c.kind)
				_, err := g.Connect(t.Context(), "tcp", net.JoinHostPort(host, "443"))
				expectBlocked(t, err, c.kind)
				expect.Equal(t, reasons, []string{c.kind, c.kind, c.kind})
			})
		}
	}
}

func TestANameIsJudgedByAllOfItsAddresses(t *testing.T) {
	cases := []struct {
		name      string
		resolved  []string
		allowed   []string
		wantError string
	}{
		{name: "public", resolved: []string{publicAddress}},
		{name: "public and private", resolved: []string{publicAddress, "10.0.0.1"}, wantError: "private"},
		{name: "private and allowed", resolved: []string{"10.0.0.1"}, allowed: []string{"10.0.0.0/8"}},
		{name: "outside what is allowed", resolved: []string{"10.1.0.1"}, allowed: []string{"10.0.0.0/16"}, wantError: "private"},
		{name: "no address", wantError: "does not resolve"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := allowing(t, offline(t, c.resolved...), c.allowed...)
			expect.NoError(t, g.CheckHostText("example.com"))

			err := g.CheckHost(t.Context(), "example.com")
			if c.wantError == "" {
				expect.NoError(t, err)
				return
			}
			expect.Error(t, err, c.wantError)
			expect.Lacks(t, err.Error(), c.resolved...)
		})
	}
}

func TestAnOrgsNetworksDoNotWidenTheSharedGuard(t *testing.T) {
	shared := offline(t)
	expect.NoError(t, allowing(t, shared, "10.0.0.0/8").CheckHostText("10.0.0.1"))
	expectBlocked(t, shared.CheckHostText("10.0.0.1"), "private")
}

func TestAllowingOneLoopbackFamilyIsEnoughForLocalhost(t *testing.T) {
	for _, network := range []string{"127.0.0.1/32", "::1/128"} {
		t.Run(network, func(t *testing.T) {
			expect.NoError(t, allowing(t, offline(t), network).CheckHostText("localhost"))
		})
	}
}

func TestHTTPNeedsTheOperatorsPermission(t *testing.T) {
	g := offline(t)
	expect.NoError(t, g.CheckScheme("https"))
	expect.Error(t, g.CheckScheme("http"), "--allow-http")
	g.AllowHTTP = true
	expect.NoError(t, g.CheckScheme("http"))
}

func TestAResolversErrorIsNotShownToTheCustomer(t *testing.T) {
	cases := []struct {
		name     string
		cause    string
		wantCode hook.Code
	}{
		{"the name does not exist", "no such host", hook.CodeURLRefused},
		{"this machine has no free file", syscall.EMFILE.Error(), hook.CodeUnavailable},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := offline(t)
			g.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
				return nil, errors.New("lookup on dns.internal: " + c.cause)
			}
			err := guard.FieldError("url", g.CheckHost(t.Context(), "example.com"))
			expect.Equal(t, hook.CodeOf(err), c.wantCode)
			expect.Lacks(t, err.Error(), "dns.internal")
		})
	}
}

func TestTheDocumentedSettingOpensNAT64AndExposesWhatThePageSays(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operating/network.md")
	expect.NoError(t, err)
	setting := regexp.MustCompile(`arauto serve --allow-networks (64:\S+)`).FindStringSubmatch(string(page))
	expect.Equal(t, len(setting), 2)

	g := offline(t, "64:ff9b::"+publicAddress, publicAddress)
	expectBlocked(t, g.CheckHost(t.Context(), "example.com"), "reserved")

	g.AllowNetworks, err = hook.ParseNetworks("--allow-networks", setting[1:])
	expect.NoError(t, err)
	expect.NoError(t, g.CheckHost(t.Context(), "example.com"))
	expectBlocked(t, g.CheckHost(t.Context(), "10.0.0.1"), "private")

	const privateBehindGateway = "64:ff9b::10.0.0.1"
	expect.NoError(t, g.CheckHost(t.Context(), privateBehindGateway))
	expect.Contains(t, string(page), "["+privateBehindGateway+"]")
}
