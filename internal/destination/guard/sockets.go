package guard

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// ErrLocalFailure marks a connection that failed because this machine lacks something, such as a free file descriptor.
// Such a failure says nothing about the receiver.
var ErrLocalFailure = errors.New("this node cannot connect")

// Sockets limits the sockets that are open to receivers, including idle ones. A nil *Sockets has no limit.
type Sockets struct {
	Max       int64
	open      atomic.Int64
	closeIdle []func()
}

// OnShortage registers a function that is called to free some sockets when none is left.
// OnShortage must be called before any connection is made.
func (s *Sockets) OnShortage(closeIdle func()) {
	if s != nil {
		s.closeIdle = append(s.closeIdle, closeIdle)
	}
}

// acquire counts one more socket, and returns the function that releases it.
func (s *Sockets) acquire() (func(), error) {
	if s == nil {
		return func() {}, nil
	}

	release := sync.OnceFunc(func() { s.open.Add(-1) })
	if s.open.Add(1) > s.Max {
		for _, closeIdle := range s.closeIdle {
			closeIdle()
		}
	}
	if s.open.Load() > s.Max {
		release()
		return nil, fmt.Errorf("%w: all its %d sockets for receivers are in use", ErrLocalFailure, s.Max)
	}
	return release, nil
}

// socket is a connection to a receiver.
type socket struct {
	net.Conn
	release  func()
	mayWrite func() bool
}

// Write checks mayWrite immediately before writing. When a suspended process resumes, its pending requests can be
// written before the timers that should cancel them have fired.
func (s *socket) Write(data []byte) (int, error) {
	if s.mayWrite != nil && !s.mayWrite() {
		return 0, fmt.Errorf("%w: its lease has run out", ErrLocalFailure)
	}
	return s.Conn.Write(data)
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// asLocalFailure returns an [ErrLocalFailure] if err reports that this machine ran out of a resource, and otherwise
// nil. It matches the error's text, because the resolver does not wrap the underlying error.
func asLocalFailure(err error, address netip.Addr) error {
	if err == nil {
		return nil
	}

	shortages := []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS}
	if address.Is4() {
		// For IPv4 this means that no port is free. For IPv6 it more likely means that the machine has no such address.
		shortages = append(shortages, syscall.EADDRNOTAVAIL)
	}
	for _, shortage := range shortages {
		if strings.HasSuffix(err.Error(), ": "+shortage.Error()) {
			return fmt.Errorf("%w: %w", ErrLocalFailure, shortage)
		}
	}
	return nil
}
