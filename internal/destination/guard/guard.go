// Package guard decides which addresses Arauto may connect to for an org, and makes the
// connections. Every kind of destination dials through it.
package guard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// ErrBlocked marks a connection that the guard does not allow.
var ErrBlocked = errors.New("blocked")

var publicAddresses = ssrf.New()

// Resolver has the signature of [net.Resolver.LookupNetIP].
type Resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Dialer has the signature of [net.Dialer.DialContext].
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Guard is a policy on addresses. The zero value allows only public addresses, and only with TLS.
type Guard struct {
	// AllowNetworks are allowed in addition to the public addresses.
	AllowNetworks []netip.Prefix
	// AllowHTTP allows connections without TLS.
	AllowHTTP bool
	// Resolve is optional, and replaces the system's resolver.
	Resolve Resolver
	// Dial is optional, and replaces the system's dialer. It is only given addresses that have been checked.
	Dial Dialer
	// OnBlock is optional. It is called with the reason for each block: "scheme", or the kind of address.
	OnBlock func(reason string)
	// MayWrite is optional. It is called just before each write to a socket. If it returns false, the write fails.
	MayWrite func() bool
	// Sockets is optional, and limits the number of open connections.
	Sockets *Sockets
}

// Allowing returns a copy of the guard that also allows an org's own networks.
func (g *Guard) Allowing(texts []string) (*Guard, error) {
	networks, err := hook.ParseNetworks("allow_networks", texts)
	if err != nil {
		return nil, err
	}
	wider := *g
	wider.AllowNetworks = slices.Concat(g.AllowNetworks, networks)
	return &wider, nil
}

func (g *Guard) block(reason, explanation string) error {
	if g.OnBlock != nil {
		g.OnBlock(reason)
	}
	return fmt.Errorf("%w: %s", ErrBlocked, explanation)
}

// CheckScheme blocks http unless the operator allows it.
func (g *Guard) CheckScheme(scheme string) error {
	if scheme == "http" && !g.AllowHTTP {
		return g.block("scheme", "the URL must use https; the operator can allow http with --allow-http")
	}
	return nil
}

// CheckHost resolves a host, and blocks it unless all of its addresses are allowed.
func (g *Guard) CheckHost(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	_, err := g.allowedAddresses(ctx, host)
	return err
}

// CheckHostText is the part of [Guard.CheckHost] that needs no DNS. It accepts any name that would have to be resolved.
func (g *Guard) CheckHostText(host string) error {
	return g.checkAddresses(host, g.literalAddresses(host))
}

// allowedAddresses returns a host's addresses, or an error if any of them is not allowed.
func (g *Guard) allowedAddresses(ctx context.Context, host string) ([]netip.Addr, error) {
	addresses := g.literalAddresses(host)
	if addresses == nil {
		resolved, err := g.resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		addresses = resolved
	}

	if err := g.checkAddresses(host, addresses); err != nil {
		return nil, err
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses, nil
}

func (g *Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	lookUp := g.Resolve
	if lookUp == nil {
		lookUp = net.DefaultResolver.LookupNetIP
	}
	addresses, err := lookUp(ctx, "ip", host)
	if fault := asLocalFailure(err, netip.Addr{}); fault != nil {
		return nil, fault
	}
	if err != nil || len(addresses) == 0 {
		// The resolver's own error is left out, because it names the operator's DNS server.
		return nil, fmt.Errorf("the host %s does not resolve", host)
	}
	return addresses, nil
}

func (g *Guard) checkAddresses(host string, addresses []netip.Addr) error {
	const fix = "the operator can allow it with --allow-networks, or the org's allow_networks"
	for _, address := range addresses {
		address = address.Unmap()
		if !g.allows(address) {
			kind := kindOf(address)
			return g.block(kind, fmt.Sprintf("%s is a %s address; %s", host, kind, fix))
		}
	}
	return nil
}

func (g *Guard) allows(address netip.Addr) bool {
	address = address.WithZone("") // No prefix contains an address that has a zone.
	for _, network := range g.AllowNetworks {
		if network.Contains(address) {
			return true
		}
	}
	return publicAddresses.SafeAddr(address) == nil
}

// kindOf returns the category of a blocked address. Errors show the category instead of the address, because a customer
// must not learn the address of an internal host.
func kindOf(address netip.Addr) string {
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

// FieldError turns an error from one of the guard's checks into the error for the user who gave the address.
func FieldError(field string, err error) error {
	if errors.Is(err, ErrLocalFailure) {
		return limit.Overloaded(err)
	}
	return hook.Errorf(hook.CodeURLRefused, "%s", err).WithField(field)
}
