package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/hostname"
)

// errBlocked marks a request that the address guard refused to make.
var errBlocked = errors.New("blocked")

var publicAddresses = ssrf.New()

// guard decides where requests may go.
type guard struct {
	allowNetworks []netip.Prefix
	allowHTTP     bool
	resolve       Resolver
	onRefusal     func(reason string)
}

// allowing returns a guard that also lets an org's own networks through.
func (g *guard) allowing(texts []string) (*guard, error) {
	networks, err := hook.ParseNetworks("allow_networks", texts)
	wider := *g
	wider.allowNetworks = slices.Concat(g.allowNetworks, networks)
	return &wider, err
}

func (g *guard) refuse(reason, explanation string) error {
	if g.onRefusal != nil {
		g.onRefusal(reason)
	}
	return fmt.Errorf("%w: %s", errBlocked, explanation)
}

func (g *guard) checkScheme(target *Target) error {
	if target.url.Scheme == "http" && !g.allowHTTP {
		return g.refuse("scheme", "the URL must use https; the operator can allow http with --allow-http")
	}
	return nil
}

// addresses resolves host and refuses it unless every address is allowed.
func (g *guard) addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	addresses, name := g.literal(host)
	if addresses == nil {
		var err error
		if addresses, err = g.resolve(ctx, "ip", name); err != nil || len(addresses) == 0 {
			return nil, &unresolvedError{host: name}
		}
	}
	return g.vet(host, addresses)
}

func (g *guard) vet(host string, addresses []netip.Addr) ([]netip.Addr, error) {
	for i, address := range addresses {
		address = address.Unmap()
		if !g.allows(address) {
			kind := describe(address)
			return nil, g.refuse(kind, host+" is a "+kind+" address; the operator can allow it with --allow-networks, or the org's allow_networks")
		}
		addresses[i] = address
	}
	return addresses, nil
}

func (g *guard) allows(address netip.Addr) bool {
	address = address.WithZone("") // no prefix contains an address with a zone
	return slices.ContainsFunc(g.allowNetworks, func(network netip.Prefix) bool { return network.Contains(address) }) ||
		publicAddresses.SafeAddr(address) == nil
}

// describe leaves the address out: what an internal name resolves to is not a customer's to learn.
func describe(address netip.Addr) string {
	switch {
	case address.IsLoopback():
		return "loopback"
	case address.IsPrivate():
		return "private"
	case address.IsLinkLocalUnicast():
		return "link-local"
	default:
		return "reserved"
	}
}

// literal returns the addresses that a host spells, or else the name to resolve.
func (g *guard) literal(host string) ([]netip.Addr, string) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, ""
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	if address, ok := parseLegacyIPv4(name); ok {
		return []netip.Addr{address}, ""
	}
	if hostname.IsLocal(host) {
		return g.loopback(), ""
	}
	return nil, host
}

// loopback lists the allowed loopback addresses, so that allowing one family is
// enough to reach localhost. With none allowed it lists one for the guard to refuse.
func (g *guard) loopback() []netip.Addr {
	ipv4 := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	allowed := slices.DeleteFunc([]netip.Addr{ipv4, netip.IPv6Loopback()}, func(a netip.Addr) bool { return !g.allows(a) })
	if len(allowed) == 0 {
		return []netip.Addr{ipv4}
	}
	return allowed
}

// unresolvedError drops the resolver's own text, which names the operator's DNS server.
type unresolvedError struct{ host string }

func (e *unresolvedError) Error() string { return "the host " + e.host + " does not resolve" }

// parseLegacyIPv4 reads the forms that inet_aton takes and netip does not, such
// as 2130706433, 0x7f.1 and 0177.0.0.1, so that they are judged as the address they spell.
func parseLegacyIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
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
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}
