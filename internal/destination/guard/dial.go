package guard

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	// ConnectTimeout bounds a dial, which net/http lets outlive its request.
	ConnectTimeout = 10 * time.Second
	// headStart is how long one address is tried alone, as RFC 8305 advises.
	headStart = 250 * time.Millisecond
	// maxRacing keeps a host with many dead addresses from taking a socket for each.
	maxRacing = 3
)

// Connect dials only addresses that the guard has just passed. The name is not
// resolved again, so a DNS answer that changes cannot redirect the connection.
func (g *Guard) Connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.addresses(ctx, host)
	if err != nil {
		return nil, err
	}
	return race(ctx, interleave(addresses), func(ctx context.Context, address netip.Addr) (net.Conn, error) {
		return g.dial(ctx, network, address, port)
	})
}

func (g *Guard) dial(ctx context.Context, network string, address netip.Addr, port string) (net.Conn, error) {
	giveBack, err := g.Sockets.take()
	if err != nil {
		return nil, err
	}
	dial := g.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, net.JoinHostPort(address.String(), port))
	if err != nil {
		giveBack()
		return nil, cmp.Or(ownFault(err, address), err)
	}
	return &socket{Conn: conn, giveBack: giveBack, mayWrite: g.MayWrite}, nil
}

// interleave has IPv4 and IPv6 take turns, starting with the resolver's first choice (RFC 8305, section 4),
// so that many dead addresses of one family do not keep the other waiting.
func interleave(addresses []netip.Addr) []netip.Addr {
	for i := 1; i < len(addresses); i++ {
		rest := addresses[i:]
		if other := slices.IndexFunc(rest, func(a netip.Addr) bool { return a.Is4() != addresses[i-1].Is4() }); other > 0 {
			moved := rest[other]
			copy(rest[1:], rest[:other])
			rest[0] = moved
		}
	}
	return addresses
}

// race returns the first connection made, so that one dead address among a
// host's several does not use up the attempt. The caller ends ctx on return.
func race(ctx context.Context, addresses []netip.Addr, dial func(context.Context, netip.Addr) (net.Conn, error)) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	var giveUp []context.CancelFunc
	for started, failed := 0, 0; ; {
		var tryNext <-chan time.Time
		if started < len(addresses) {
			if started >= maxRacing {
				giveUp[started-maxRacing]()
			}
			dialing, cancel := context.WithCancel(ctx)
			giveUp = append(giveUp, cancel)
			go func(address netip.Addr) {
				conn, err := dial(dialing, address)
				select {
				case results <- result{conn, err}:
				case <-ctx.Done():
					if err == nil {
						_ = conn.Close()
					}
				}
			}(addresses[started])
			started++
			tryNext = time.After(headStart)
		}
		select {
		case finished := <-results:
			if failed++; finished.err == nil || failed == len(addresses) {
				return finished.conn, finished.err
			}
		case <-tryNext:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
