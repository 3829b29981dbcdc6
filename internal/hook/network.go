package hook

import (
	"net/netip"
	"strings"
)

// ParseNetworks reads CIDRs and single addresses, and passes over blanks.
func ParseNetworks(field string, texts []string) (networks []netip.Prefix, _ error) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil && address.Zone() == "" {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, Invalid(field, "%q is not a network such as 10.0.0.0/8, or an address", Printable(text, MaxNameBytes))
		}
		networks = append(networks, network)
	}
	return networks, nil
}
