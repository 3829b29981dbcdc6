package guard

import (
	"context"
	"net"
	"net/netip"
	"time"
)

const (
	// ConnectTimeout limits a dial. It is needed because net/http lets a dial outlive its request.
	ConnectTimeout = 10 * time.Second
	// headStart is how long a dial runs before the next address is tried in parallel, as RFC 8305 advises.
	headStart = 250 * time.Millisecond
	// maxRacing limits the parallel dials, so that a host with many unreachable addresses does not use a socket for
	// each.
	maxRacing = 3
)

// Connect dials only addresses that the guard has just checked. The name is not
// resolved again, so a DNS record that changes cannot redirect the connection.
func (g *Guard) Connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ConnectTimeout)
	defer cancel()

	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := g.allowedAddresses(ctx, host)
	if err != nil {
		return nil, err
	}
	return race(ctx, interleave(addresses), func(ctx context.Context, address netip.Addr) (net.Conn, error) {
		return g.dial(ctx, network, address, port)
	})
}

func (g *Guard) dial(ctx context.Context, network string, address netip.Addr, port string) (net.Conn, error) {
	release, err := g.Sockets.acquire()
	if err != nil {
		return nil, err
	}

	dial := g.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, network, net.JoinHostPort(address.String(), port))
	if err != nil {
		release()
		if fault := asLocalFailure(err, address); fault != nil {
			return nil, fault
		}
		return nil, err
	}
	return &socket{Conn: conn, release: release, mayWrite: g.MayWrite}, nil
}

// interleave alternates IPv4 and IPv6 addresses, starting with the resolver's first choice (RFC 8305, section 4). Many
// unreachable addresses of one family then cannot delay the other family.
func interleave(addresses []netip.Addr) []netip.Addr {
	var preferred, others []netip.Addr
	for _, address := range addresses {
		if address.Is4() == addresses[0].Is4() {
			preferred = append(preferred, address)
		} else {
			others = append(others, address)
		}
	}

	ordered := make([]netip.Addr, 0, len(addresses))
	for i := range max(len(preferred), len(others)) {
		if i < len(preferred) {
			ordered = append(ordered, preferred[i])
		}
		if i < len(others) {
			ordered = append(ordered, others[i])
		}
	}
	return ordered
}

type dialFunc func(context.Context, netip.Addr) (net.Conn, error)

type dialResult struct {
	conn net.Conn
	err  error
}

// race dials the addresses and returns the first connection that succeeds, so that one unreachable address does not use
// the whole timeout. It starts the next dial when a dial fails, or after headStart. The caller must cancel ctx when
// race returns.
func race(ctx context.Context, addresses []netip.Addr, dial dialFunc) (net.Conn, error) {
	results := make(chan dialResult)
	var cancels []context.CancelFunc // There is one for each dial that has started.
	failures := 0

	for {
		var tryNext <-chan time.Time
		if next := len(cancels); next < len(addresses) {
			if next >= maxRacing {
				cancels[next-maxRacing]()
			}
			cancels = append(cancels, startDial(ctx, addresses[next], dial, results))
			tryNext = time.After(headStart)
		}

		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			failures++
			if failures == len(addresses) {
				return nil, result.err
			}
		case <-tryNext:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// startDial dials in the background, and returns the function that cancels that dial.
// A connection that is made after ctx has ended is closed, because nobody waits for it.
func startDial(ctx context.Context, address netip.Addr, dial dialFunc, results chan<- dialResult) context.CancelFunc {
	dialCtx, cancel := context.WithCancel(ctx)
	go func() {
		conn, err := dial(dialCtx, address)
		select {
		case results <- dialResult{conn: conn, err: err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	return cancel
}
