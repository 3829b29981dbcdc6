package server

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the networks whose X-Forwarded-For header is trusted.
type proxies []netip.Prefix

// withClientAddress returns a handler that replaces a trusted proxy's address in RemoteAddr with the client's address.
func (p proxies) withClientAddress(next http.Handler) http.Handler {
	if len(p) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		peer, _ := netip.ParseAddrPort(request.RemoteAddr) // net/http sets it from the socket.
		forwardedFor := strings.Join(request.Header.Values("X-Forwarded-For"), ",")
		caller := p.caller(peer.Addr(), forwardedFor)

		forwarded := *request
		forwarded.RemoteAddr = netip.AddrPortFrom(caller, 0).String()
		next.ServeHTTP(w, &forwarded)
	})
}

// caller reads the hops from right to left, and returns the first hop that is not a trusted proxy.
// The entries further left are ignored, because that hop could have forged them.
func (p proxies) caller(peer netip.Addr, forwardedFor string) netip.Addr {
	caller := peer.Unmap().WithZone("")
	for p.contains(caller) {
		comma := strings.LastIndexByte(forwardedFor, ',')
		hop, err := parseHop(forwardedFor[comma+1:])
		if err != nil {
			break
		}
		caller = hop.Unmap().WithZone("")
		forwardedFor = forwardedFor[:max(0, comma)]
	}
	return caller
}

func (p proxies) contains(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

// parseHop reads one address of X-Forwarded-For. It may have a port, as Azure's gateways write it.
func parseHop(text string) (netip.Addr, error) {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr(), nil
	}
	return netip.ParseAddr(strings.Trim(text, "[]"))
}
