package pgurl

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// parseHostAddresses reads hostaddr, which has an address for each host. An empty one leaves its host to be looked up.
func parseHostAddresses(list string) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	addresses := strings.Split(list, ",")
	for _, address := range addresses {
		if _, err := netip.ParseAddr(address); err != nil && address != "" {
			return nil, errors.New("hostaddr must be IP addresses, with commas between")
		}
	}
	return addresses, nil
}

// targetsOf returns the connections that pgx would try, in order.
func targetsOf(config *pgx.ConnConfig) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
}

// byHost groups the targets by their place in the list of hosts. Where TLS is optional, a host has one with it and
// one without.
func byHost(targets []*pgconn.FallbackConfig) (groups [][]*pgconn.FallbackConfig) {
	for len(targets) > 0 {
		count := 1
		if len(targets) > 1 && !isSocket(targets[0].Host) && targets[0].Host == targets[1].Host &&
			(targets[0].TLSConfig == nil) != (targets[1].TLSConfig == nil) {
			count = 2
		}
		groups = append(groups, targets[:count])
		targets = targets[count:]
	}
	return groups
}

func isSocket(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

// hostNames returns a name for each address: that of its host, or else the address itself. Without a name pgx would
// expect a Unix socket, and leave TLS out whatever sslmode says.
func hostNames(config *pgx.ConnConfig, addresses []string) ([]string, error) {
	hosts := byHost(targetsOf(config))
	hasNoHost := len(hosts) == 1 && (isSocket(config.Host) || config.Host == "localhost") // which are pgx's defaults
	if len(hosts) != len(addresses) && hasNoHost {
		return addresses, nil
	}
	if len(hosts) != len(addresses) {
		return nil, fmt.Errorf("hostaddr has %d addresses for %d hosts", len(addresses), len(hosts))
	}
	names := make([]string, len(hosts))
	for i, targets := range hosts {
		names[i] = targets[0].Host
		if isSocket(names[i]) && addresses[i] != "" {
			names[i] = addresses[i]
		}
	}
	return names, nil
}

// connectTo has each host reached at its address. Its certificate is still checked against its name.
func connectTo(config *pgx.ConnConfig, addresses []string) {
	targets := targetsOf(config)
	for i, hostTargets := range byHost(targets) {
		if i >= len(addresses) || addresses[i] == "" {
			continue
		}
		for _, target := range hostTargets {
			target.Host = addresses[i]
		}
	}
	config.Host = targets[0].Host
}

// withParameter adds a parameter to a URL, or to the keyword=value form. It overrides an earlier value.
func withParameter(text, name, value string) string {
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		return text + " " + name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
	}
	separator := "?"
	if strings.Contains(text, "?") {
		separator = "&"
	}
	return strings.TrimRight(text, "&") + separator + name + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
