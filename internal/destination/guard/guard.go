// Package guard decides which addresses Arauto may connect to for an org, and makes the
// connections. Every kind of destination dials through it.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// ErrBlocked marks a connection that the guard refused to make.
var ErrBlocked = errors.New("blocked")

var publicAddresses = ssrf.New()

// Resolver has the shape of [net.Resolver.LookupNetIP].
type Resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Dialer has the shape of [net.Dialer.DialContext].
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Guard is a policy on addresses. The zero value allows only public ones, and only with TLS.
type Guard struct {
	AllowNetworks []netip.Prefix
	AllowHTTP     bool
	Resolve       Resolver // nil is the system's
	Dial          Dialer   // nil is the system's
	// OnRefusal, unless nil, hears why the guard refused: "scheme", or the kind of address.
	OnRefusal func(reason string)
	// MayWrite, unless nil, is asked just before each write to a socket.
	MayWrite func() bool
	Sockets  *Sockets
}

// Allowing returns a guard that also lets an org's own networks through.
func (g *Guard) Allowing(texts []string) (*Guard, error) {
	networks, err := hook.ParseNetworks("allow_networks", texts)
	wider := *g
	wider.AllowNetworks = slices.Concat(g.AllowNetworks, networks)
	return &wider, err
}

func (g *Guard) refuse(reason, explanation string) error {
	if g.OnRefusal != nil {
		g.OnRefusal(reason)
	}
	return fmt.Errorf("%w: %s", ErrBlocked, explanation)
}

// CheckScheme refuses http unless the operator allows it.
func (g *Guard) CheckScheme(scheme string) error {
	if scheme == "http" && !g.AllowHTTP {
		return g.refuse("scheme", "the URL must use https; the operator can allow http with --allow-http")
	}
	return nil
}

// CheckHost resolves a host, and refuses it unless every address is allowed.
func (g *Guard) CheckHost(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	_, err := g.addresses(ctx, host)
	return err
}

// CheckHostText is as much of [Guard.CheckHost] as needs no DNS.
func (g *Guard) CheckHostText(host string) error {
	addresses, _ := g.literal(host)
	_, err := g.vet(host, addresses)
	return err
}

func (g *Guard) addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	addresses, name := g.literal(host)
	if addresses == nil {
		resolve := g.Resolve
		if resolve == nil {
			resolve = net.DefaultResolver.LookupNetIP
		}
		var err error
		if addresses, err = resolve(ctx, "ip", name); err != nil || len(addresses) == 0 {
			return nil, cmp.Or[error](ownFault(err, netip.Addr{}), &unresolvedError{host: name})
		}
	}
	return g.vet(host, addresses)
}

func (g *Guard) vet(host string, addresses []netip.Addr) ([]netip.Addr, error) {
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

func (g *Guard) allows(address netip.Addr) bool {
	address = address.WithZone("") // no prefix contains an address with a zone
	return slices.ContainsFunc(g.AllowNetworks, func(network netip.Prefix) bool { return network.Contains(address) }) ||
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
func (g *Guard) literal(host string) ([]netip.Addr, string) {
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
func (g *Guard) loopback() []netip.Addr {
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
