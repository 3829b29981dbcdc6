// Package pipes is an in-memory network for tests that use testing/synctest. Real sockets do not work there, because
// the fake clock does not advance while a goroutine waits on a socket.
package pipes

import (
	"context"
	"net"
)

// Listener is a [net.Listener] for the connections that its Dial method makes.
type Listener struct{ conns chan net.Conn }

// Listen returns a listener.
func Listen() *Listener { return &Listener{make(chan net.Conn)} }

// Dial connects to the listener, whatever the address.
func (l *Listener) Dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.conns <- far
	return near, nil
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Addr implements [net.Listener].
func (*Listener) Addr() net.Addr { return &net.TCPAddr{} }

// Close implements [net.Listener].
func (l *Listener) Close() error {
	close(l.conns)
	return nil
}
