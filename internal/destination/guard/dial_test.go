package guard_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// fakeConn is a connection that accepts every write, and remembers which address it was dialled for.
type fakeConn struct {
	net.Conn
	address string
}

func (*fakeConn) Write(data []byte) (int, error) { return len(data), nil }
func (*fakeConn) Close() error                   { return nil }

func (c *fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.address))
}

func dialFake(_ context.Context, _, address string) (net.Conn, error) {
	return &fakeConn{address: address}, nil
}

func connect(t *testing.T, g *guard.Guard) (net.Conn, error) {
	return g.Connect(t.Context(), "tcp", "example.com:443")
}

func TestConnectChecksWhatANameResolvesToAtThatMoment(t *testing.T) {
	g := offline(t, publicAddress)
	expect.NoError(t, g.CheckHost(t.Context(), "example.com"))

	g.Resolve = resolvingTo("127.0.0.1")
	_, err := connect(t, g)
	expectBlocked(t, err, "loopback")
}

func TestAddressFamiliesTakeTurns(t *testing.T) {
	cases := []struct {
		name     string
		resolved string
		want     string
	}{
		{"IPv6 first", "fd00::1 fd00::2 fd00::3 10.0.0.1 10.0.0.2", "fd00::1 10.0.0.1 fd00::2 10.0.0.2 fd00::3"},
		{"mapped IPv4 first", "::ffff:10.0.0.1 10.0.0.2 10.0.0.3 fd00::1", "10.0.0.1 fd00::1 10.0.0.2 10.0.0.3"},
		{"mapped IPv4 last", "10.0.0.1 fd00::1 fd00::2 fd00::3 ::ffff:a00:2", "10.0.0.1 fd00::1 10.0.0.2 fd00::2 fd00::3"},
		{"one family", "10.0.0.2 10.0.0.1", "10.0.0.2 10.0.0.1"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := allowing(t, offline(t, strings.Fields(c.resolved)...), "10.0.0.0/8", "fd00::/8")
				var mu sync.Mutex
				var dialled []string
				g.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
					mu.Lock()
					dialled = append(dialled, netip.MustParseAddrPort(address).Addr().String())
					mu.Unlock()
					<-ctx.Done()
					return nil, ctx.Err()
				}

				_, err := connect(t, g)
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got the error %v, want a timeout", err)
				}
				synctest.Wait()
				expect.Equal(t, strings.Join(dialled, " "), c.want)
			})
		})
	}
}

func TestADeadAddressDoesNotFailTheConnection(t *testing.T) {
	cases := []struct {
		name     string
		dialDead func(context.Context) error
	}{
		{"it refuses", func(context.Context) error { return syscall.ECONNREFUSED }},
		{"it is silent", func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := allowing(t, offline(t, "10.0.0.1", "10.0.0.2"), "10.0.0.0/8")
				g.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
					if address == "10.0.0.1:443" {
						return nil, c.dialDead(ctx)
					}
					return dialFake(ctx, network, address)
				}

				conn, err := connect(t, g)
				expect.NoError(t, err)
				expect.Equal(t, conn.RemoteAddr().String(), "10.0.0.2:443")
			})
		})
	}
}

func TestOnlyAShortageOnThisMachineIsALocalFailure(t *testing.T) {
	cases := []struct {
		name    string
		address string
		cause   syscall.Errno
		want    bool
	}{
		{"no free file", "10.0.0.1", syscall.EMFILE, true},
		{"no free port", "10.0.0.1", syscall.EADDRNOTAVAIL, true},
		{"no IPv6 address", "fd00::1", syscall.EADDRNOTAVAIL, false},
		{"connection refused", "10.0.0.1", syscall.ECONNREFUSED, false},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := allowing(t, offline(t, c.address), "10.0.0.0/8", "fd00::/8")
			g.Dial = func(context.Context, string, string) (net.Conn, error) {
				return nil, fmt.Errorf("connect: %w", c.cause)
			}
			_, err := connect(t, g)
			if got := errors.Is(err, guard.ErrLocalFailure); got != c.want {
				t.Errorf("the error %v is this node's fault: got %t, want %t", err, got, c.want)
			}
		})
	}
}

func TestTheSocketLimitClosesIdleConnectionsBeforeItFails(t *testing.T) {
	g := offline(t, publicAddress)
	g.Dial = dialFake
	g.Sockets = &guard.Sockets{Max: 1}
	var idle net.Conn
	g.Sockets.OnShortage(func() {
		if idle != nil {
			_ = idle.Close()
		}
	})

	first, err := connect(t, g)
	expect.NoError(t, err)
	_, err = connect(t, g)
	if !errors.Is(err, guard.ErrLocalFailure) {
		t.Errorf("got the error %v while the only socket is busy, want ErrLocalFailure", err)
	}

	idle = first
	_, err = connect(t, g)
	expect.NoError(t, err)
}

func TestNothingIsWrittenAfterTheLeaseRunsOut(t *testing.T) {
	g := offline(t, publicAddress)
	g.Dial = dialFake
	hasLease := true
	g.MayWrite = func() bool { return hasLease }
	conn, err := connect(t, g)
	expect.NoError(t, err)

	_, err = conn.Write([]byte("a"))
	expect.NoError(t, err)

	hasLease = false
	written, err := conn.Write([]byte("b"))
	if written != 0 || !errors.Is(err, guard.ErrLocalFailure) {
		t.Errorf("wrote %d bytes with the error %v, want none and ErrLocalFailure", written, err)
	}
}
