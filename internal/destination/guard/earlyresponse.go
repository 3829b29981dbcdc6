package guard

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
)

// KeepingEarlyResponses returns a dialer for HTTP. When the peer closes one of its connections, Read reports the error
// and Write does not.
//
// A server may respond, with a 413 for example, and close before it has read the whole request. The response is still
// readable, but net/http discards it as soon as a write fails. The result would then depend on a race.
func (dial Dialer) KeepingEarlyResponses() Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &readFirstConn{Conn: conn}, nil
	}
}

// readFirstConn discards writes after the peer has closed. Reads on a closed connection do not block: they return the
// data that the peer had sent, and then the error from the failed write.
type readFirstConn struct {
	net.Conn
	writeErr atomic.Pointer[error]
}

func (c *readFirstConn) Write(data []byte) (int, error) {
	written, err := c.Conn.Write(data)
	if !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		return written, err
	}
	cause := err // With this copy, a successful write allocates nothing.
	c.writeErr.CompareAndSwap(nil, &cause)
	return len(data), nil
}

func (c *readFirstConn) Read(data []byte) (int, error) {
	read, err := c.Conn.Read(data)
	cause := c.writeErr.Load()
	if cause != nil && errors.Is(err, io.EOF) {
		return read, *cause
	}
	return read, err
}
