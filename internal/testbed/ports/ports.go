// Package ports sets ports on loopback aside, so that tests which run together never get the same one.
//
// A port is set aside by a connection that uses it, and that stays open until the process ends.
package ports

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// connection has both ends of a connection from this process to itself.
type connection struct{ dialled, accepted net.Conn }

// held refers to every connection, because the garbage collector closes one that nothing refers to.
var held struct {
	sync.Mutex
	connections []connection
}

// Reserve returns an address for a server that starts later. The system gives its port to nobody who asks for any free
// port. A server that names the port can listen on it if it sets SO_REUSEADDR, as servers usually do.
func Reserve() (netip.AddrPort, error) {
	made, err := connect()
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(made.accepted.LocalAddr().String())
}

// Refusing returns an address that refuses every connection. No program can listen on it.
func Refusing() (netip.AddrPort, error) {
	made, err := connect()
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(made.dialled.LocalAddr().String())
}

func connect() (connection, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return connection{}, fmt.Errorf("listen on loopback: %w", err)
	}
	defer func() { _ = listener.Close() }()

	dialled, err := new(net.Dialer).DialContext(context.Background(), "tcp", listener.Addr().String())
	if err != nil {
		return connection{}, fmt.Errorf("connect on loopback: %w", err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		return connection{}, fmt.Errorf("accept on loopback: %w", err)
	}

	made := connection{dialled: dialled, accepted: accepted}
	held.Lock()
	defer held.Unlock()
	held.connections = append(held.connections, made)
	return made, nil
}
