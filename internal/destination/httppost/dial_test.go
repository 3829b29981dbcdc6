package httppost_test

import (
	"context"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAddressFamiliesTakeTurns(t *testing.T) {
	for resolved, want := range map[string]string{
		"fd00::1 fd00::2 fd00::3 10.0.0.1 10.0.0.2":     "fd00::1 10.0.0.1 fd00::2 10.0.0.2 fd00::3",
		"::ffff:10.0.0.1 10.0.0.2 10.0.0.3 fd00::1":     "10.0.0.1 fd00::1 10.0.0.2 10.0.0.3",
		"10.0.0.1 fd00::1 fd00::2 fd00::3 ::ffff:a00:2": "10.0.0.1 fd00::1 10.0.0.2 fd00::2 fd00::3",
		"10.0.0.2 10.0.0.1":                             "10.0.0.2 10.0.0.1",
	} {
		synctest.Test(t, func(t *testing.T) {
			options, dialled := offline(t, new(strings.Fields(resolved))), make(chan string, 10)
			options.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")}
			options.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
				dialled <- netip.MustParseAddrPort(address).Addr().String()
				<-ctx.Done()
				return nil, ctx.Err()
			}
			expect.Equal(t, post(t, options, "https://example.com/", time.Minute).Fault, "timeout")
			var order []string
			for len(dialled) > 0 {
				order = append(order, <-dialled)
			}
			expect.Equal(t, strings.Join(order, " "), want)
		})
	}
}

func TestTheDocumentedSettingOpensNAT64AndExposesWhatThePageSays(t *testing.T) {
	page, err := os.ReadFile("../../../docs/operating/network.md")
	expect.NoError(t, err)
	setting := regexp.MustCompile(`arauto serve --allow-networks (64:\S+)`).FindStringSubmatch(string(page))
	expect.Equal(t, len(setting), 2)
	resolved := []string{"64:ff9b::93.184.216.34", "93.184.216.34"}
	options := offline(t, &resolved)
	check := func(host string) error {
		return options.client().CheckAddress(t.Context(), "url", "https://"+host+"/", nil)
	}
	expect.Error(t, check("example.com"), "reserved", "--allow-networks")

	options.AllowNetworks, err = hook.ParseNetworks("--allow-networks", setting[1:])
	expect.NoError(t, err)
	expect.NoError(t, check("example.com"))
	expect.Error(t, check("10.0.0.1"), "private")
	const privateBehindGateway = "[64:ff9b::10.0.0.1]"
	expect.NoError(t, check(privateBehindGateway))
	expect.Contains(t, string(page), privateBehindGateway)
}
