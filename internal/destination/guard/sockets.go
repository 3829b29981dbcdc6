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

// ErrOwnFault marks a connection that failed for want of something on this machine, and so says nothing of the receiver.
var ErrOwnFault = errors.New("this node cannot connect")

// Sockets bounds the sockets that are open to receivers, idle ones too. A nil one has no bound.
type Sockets struct {
	Most      int64
	open      atomic.Int64
	closeIdle []func()
}

// OnShortage has closeIdle called when no socket is left. It must be called before any connection is made.
func (s *Sockets) OnShortage(closeIdle func()) {
	if s != nil {
		s.closeIdle = append(s.closeIdle, closeIdle)
	}
}

func (s *Sockets) take() (giveBack func(), _ error) {
	if s == nil {
		return func() {}, nil
	}
	giveBack = sync.OnceFunc(func() { s.open.Add(-1) })
	if s.open.Add(1) > s.Most {
		for _, closeIdle := range s.closeIdle {
			closeIdle()
		}
	}
	if s.open.Load() > s.Most {
		giveBack()
		return nil, fmt.Errorf("%w: all its %d sockets for receivers are in use", ErrOwnFault, s.Most)
	}
	return giveBack, nil
}

// socket is a connection to a receiver.
type socket struct {
	net.Conn
	giveBack func()
	mayWrite func() bool
}

// Write asks at the last moment. A process that was frozen wakes with requests
// about to be written, before the timers that should have cancelled them have run.
func (s *socket) Write(data []byte) (int, error) {
	if s.mayWrite != nil && !s.mayWrite() {
		return 0, fmt.Errorf("%w: its lease has run out", ErrOwnFault)
	}
	return s.Conn.Write(data)
}

func (s *socket) Close() error {
	s.giveBack()
	return s.Conn.Close()
}

// ownFault returns nil unless err is a shortage here. It reads the text, since the resolver keeps no more of its cause.
func ownFault(err error, address netip.Addr) error {
	shortages := []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS}
	if address.Is4() { // no port is free. For IPv6 it more likely means that the machine has no such address.
		shortages = append(shortages, syscall.EADDRNOTAVAIL)
	}
	for _, shortage := range shortages {
		if err != nil && strings.HasSuffix(err.Error(), ": "+shortage.Error()) {
			return fmt.Errorf("%w: %w", ErrOwnFault, shortage)
		}
	}
	return nil
}
