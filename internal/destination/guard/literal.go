package guard

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
)

// literalAddresses returns the addresses of a host that is an IP literal or localhost. It returns nil if the host needs
// a DNS lookup.
func (g *Guard) literalAddresses(host string) []netip.Addr {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	if address, ok := parseLegacyIPv4(name); ok {
		return []netip.Addr{address}
	}
	if hostname.IsLocal(host) {
		return g.loopbackAddresses()
	}
	return nil
}

// loopbackAddresses returns the loopback addresses that are allowed, so that allowing one family is enough
// to reach localhost. If none is allowed, it returns one address for the guard to block.
func (g *Guard) loopbackAddresses() []netip.Addr {
	ipv4 := netip.AddrFrom4([4]byte{127, 0, 0, 1})

	var allowed []netip.Addr
	for _, address := range []netip.Addr{ipv4, netip.IPv6Loopback()} {
		if g.allows(address) {
			allowed = append(allowed, address)
		}
	}
	if len(allowed) == 0 {
		return []netip.Addr{ipv4}
	}
	return allowed
}

// parseLegacyIPv4 parses the forms that inet_aton accepts and netip does not, such as 2130706433, 0x7f.1 and
// 0177.0.0.1. The guard must check them as IP addresses, not as names.
func parseLegacyIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}

	var value uint64
	for i, part := range parts {
		// Each part is one byte, except the last, which fills all the bytes that remain.
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}

	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(value))
	return netip.AddrFrom4(bytes), true
}
