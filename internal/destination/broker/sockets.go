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

const (
	maxSocketsPerProducer = hook.MaxInFlight

	// These constants limit how many bytes a socket may read. The allowance starts at firstAllowance. Each write
	// increases it by the size of the write plus allowancePerWrite, unless it has reached maxAllowance.
	firstAllowance    = 1 << 20
	allowancePerWrite = 8 << 10
	maxAllowance      = 4 * hook.MaxBatchBytes
)

var (
	errTooManySockets = errors.New("the destination has too many connections, or has been closed")
	errTooMuchData    = errors.New("the broker sends far more than it is asked for")
)

// sockets are the connections of one producer. The broker belongs to a customer, and could make the library open
// any number of connections and read any amount of data, so both are limited here.
type sockets struct {
	connect guard.Dialer

	mu       sync.Mutex
	open     map[*socket]bool
	isClosed bool
	// failure is the last dial error or local failure. It is recorded here because the client library may hide it.
	failure  error
	failedAt time.Time
}

func newSockets(connect guard.Dialer) *sockets {
	return &sockets{connect: connect, open: map[*socket]bool{}}
}

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := s.openSocket(ctx, network, address)
	if err != nil {
		if ctx.Err() == nil {
			s.noteFailure(err)
		}
		return nil, err
	}
	return conn, nil
}

func (s *sockets) openSocket(ctx context.Context, network, address string) (*socket, error) {
	conn, err := s.connect(ctx, network, address)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed || len(s.open) >= maxSocketsPerProducer {
		_ = conn.Close()
		return nil, errTooManySockets
	}
	opened := &socket{Conn: conn, owner: s}
	opened.allowance.Store(firstAllowance)
	s.open[opened] = true
	return opened, nil
}

func (s *sockets) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	s.failedAt = time.Now()
}

// failureSince returns the last failure, unless it came before the given time.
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
	// allowance is the number of bytes that may still be read. A broker only acknowledges or returns messages, so it
	// has no reason to send much more than it receives.
	allowance atomic.Int64
}

func (s *socket) Write(data []byte) (int, error) {
	if s.allowance.Load() < maxAllowance {
		s.allowance.Add(int64(len(data)) + allowancePerWrite)
	}
	written, err := s.Conn.Write(data)
	if errors.Is(err, guard.ErrLocalFailure) {
		s.owner.noteFailure(err)
	}
	return written, err
}

func (s *socket) Read(data []byte) (int, error) {
	read, err := s.Conn.Read(data)
	if s.allowance.Add(-int64(read)) < 0 {
		return 0, errTooMuchData
	}
	return read, err
}

func (s *socket) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}
