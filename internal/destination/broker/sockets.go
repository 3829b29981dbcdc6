package broker

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// sockets are one producer's. The broker is a customer's, so they bound how many it can have opened, and how much it can have read.
type sockets struct {
	connect guard.Dialer

	mu       sync.Mutex
	open     map[*socket]bool
	isClosed bool
	failure  error
	failedAt time.Time
}

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	const most, firstAllowance = hook.MaxInFlight, 1 << 20
	conn, err := s.connect(ctx, network, address)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && (s.isClosed || len(s.open) >= most) {
		_, err = conn.Close(), errors.New("the destination has too many connections, or has been closed")
	}
	if err != nil {
		if ctx.Err() == nil {
			s.failure, s.failedAt = err, time.Now()
		}
		return nil, err
	}
	made := &socket{Conn: conn, owner: s}
	made.allowance.Store(firstAllowance)
	s.open[made] = true
	return made, nil
}

func (s *sockets) failureSince(since time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failedAt.Before(since) {
		return nil
	}
	return s.failure
}

func (s *sockets) close() {
	s.mu.Lock()
	all := slices.Collect(maps.Keys(s.open))
	s.isClosed = true
	s.mu.Unlock()
	for _, open := range all {
		_ = open.Close()
	}
}

type socket struct {
	net.Conn
	owner *sockets
	// allowance is what may yet be read. A broker answers, or hands a message back, and has no cause to say much more than it is told.
	allowance atomic.Int64
}

func (s *socket) Write(data []byte) (int, error) {
	const answerBytes, most = 8 << 10, 4 * hook.MaxBatchBytes
	if s.allowance.Load() < most {
		s.allowance.Add(int64(len(data)) + answerBytes)
	}
	written, err := s.Conn.Write(data)
	if errors.Is(err, guard.ErrOwnFault) {
		s.owner.mu.Lock()
		defer s.owner.mu.Unlock()
		s.owner.failure, s.owner.failedAt = err, time.Now()
	}
	return written, err
}

func (s *socket) Read(data []byte) (int, error) {
	read, err := s.Conn.Read(data)
	if s.allowance.Add(-int64(read)) < 0 {
		return 0, errors.New("the broker sends far more than it is asked for")
	}
	return read, err
}

func (s *socket) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}
