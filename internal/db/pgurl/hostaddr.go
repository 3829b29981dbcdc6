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

// parseHostAddresses reads hostaddr, which lists one address for each host.
// If an address is empty, that host's name is looked up in DNS.
func parseHostAddresses(list string) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	addresses := strings.Split(list, ",")
	for _, address := range addresses {
		if address == "" {
			continue
		}
		if _, err := netip.ParseAddr(address); err != nil {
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

// byHost groups the targets by their place in the list of hosts. If TLS is optional, a host has two targets:
// one with TLS and one without.
func byHost(targets []*pgconn.FallbackConfig) [][]*pgconn.FallbackConfig {
	var groups [][]*pgconn.FallbackConfig
	for len(targets) > 0 {
		count := 1
		if len(targets) > 1 && differOnlyInTLS(targets[0], targets[1]) {
			count = 2
		}
		groups = append(groups, targets[:count])
		targets = targets[count:]
	}
	return groups
}

// differOnlyInTLS reports whether two targets are the same TCP host, once with TLS and once without.
func differOnlyInTLS(a, b *pgconn.FallbackConfig) bool {
	if isSocket(a.Host) || a.Host != b.Host {
		return false
	}
	aUsesTLS := a.TLSConfig != nil
	bUsesTLS := b.TLSConfig != nil
	return aUsesTLS != bUsesTLS
}

func isSocket(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

// hostNames returns a name for each address: its host's name, or else the address itself. Without a name, pgx would
// expect a Unix socket, and leave TLS out whatever sslmode says.
func hostNames(config *pgx.ConnConfig, addresses []string) ([]string, error) {
	hosts := byHost(targetsOf(config))
	// If no host is given, pgx uses a Unix socket or localhost.
	hasNoHost := len(hosts) == 1 && (isSocket(config.Host) || config.Host == "localhost")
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

// connectTo makes pgx dial each host at its address. The host's certificate is still checked against its name.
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
		quoted := "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		return text + " " + name + "=" + quoted
	}

	separator := "?"
	if strings.Contains(text, "?") {
		separator = "&"
	}
	escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	return strings.TrimRight(text, "&") + separator + name + "=" + escaped
}
