package server

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the networks whose word is taken for who is calling.
type proxies []netip.Prefix

// seeThrough has next find the caller's address, and not a proxy's, in RemoteAddr.
func (p proxies) seeThrough(next http.Handler) http.Handler {
	if len(p) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		peer, _ := netip.ParseAddrPort(request.RemoteAddr) // net/http sets it from the socket
		seen := *request
		seen.RemoteAddr = netip.AddrPortFrom(p.caller(peer.Addr(), strings.Join(request.Header.Values("X-Forwarded-For"), ",")), 0).String()
		next.ServeHTTP(w, &seen)
	})
}

// caller reads the hops from the right, and stops at the first that is no proxy: whatever is left of that, it may have made up.
func (p proxies) caller(peer netip.Addr, forwardedFor string) netip.Addr {
	for peer = peer.Unmap().WithZone(""); slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(peer) }); {
		comma := strings.LastIndexByte(forwardedFor, ',')
		text := strings.TrimSpace(forwardedFor[comma+1:])
		hop, err := netip.ParseAddr(strings.Trim(text, "[]"))
		if withPort, portErr := netip.ParseAddrPort(text); portErr == nil { // as Azure's gateways write it
			hop = withPort.Addr()
		} else if err != nil {
			break
		}
		peer, forwardedFor = hop.Unmap().WithZone(""), forwardedFor[:max(0, comma)]
	}
	return peer
}
