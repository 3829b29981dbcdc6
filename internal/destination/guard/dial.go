package guard

import (
	"context"
	"errors"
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
	dial := g.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := race(ctx, interleave(addresses), func(address netip.Addr) (net.Conn, error) {
		return dial(ctx, network, net.JoinHostPort(address.String(), port))
	})
	if err != nil || g.MayWrite == nil {
		return conn, err
	}
	return &gatedConn{Conn: conn, mayWrite: g.MayWrite}, nil
}

// gatedConn asks at the last moment. A process that was frozen wakes with requests
// about to be written, before the timers that should have cancelled them have run.
type gatedConn struct {
	net.Conn
	mayWrite func() bool
}

func (c *gatedConn) Write(data []byte) (int, error) {
	if !c.mayWrite() {
		return 0, errors.New("this node's lease has run out")
	}
	return c.Conn.Write(data)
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
func race(ctx context.Context, addresses []netip.Addr, dial func(netip.Addr) (net.Conn, error)) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	for started, failed := 0, 0; ; {
		var tryNext <-chan time.Time
		if started < len(addresses) {
			go func(address netip.Addr) {
				conn, err := dial(address)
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
