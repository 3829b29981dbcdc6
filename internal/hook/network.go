package hook

import (
	"net/netip"
	"strings"
)

// ParseNetworks reads CIDRs and single addresses, and skips blank texts.
func ParseNetworks(field string, texts []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		network, err := parseNetwork(text)
		if err != nil {
			const message = "%q is not a network such as 10.0.0.0/8, or an address"
			return nil, Invalid(field, message, Printable(text, MaxNameBytes))
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	address, err := netip.ParseAddr(text)
	if err == nil && address.Zone() == "" {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}
