package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// probe finds out whether the database commits. Only a write shows that: a database answers
// reads as ever while its disk is full, its synchronous standby is gone, or another process holds its lock.
type probe struct {
	// committedAt is when the last transaction began that is known to have reached the disk.
	committedAt atomic.Pointer[time.Time]
	running     sync.WaitGroup

	mu       sync.Mutex
	underWay *probeWrite
}

type probeWrite struct {
	done chan struct{}
	err  error
}

// Ping returns nil if the database can be read, and has committed a write lately or commits one now.
func (s *Store) Ping(ctx context.Context) error {
	const lately = 1500 * time.Millisecond
	if err := s.transact(ctx, reading, func(tx *Tx) error { _, err := tx.keyCheck(); return err }); err != nil {
		return err
	}
	if at := s.probe.committedAt.Load(); at != nil && time.Since(*at) < lately {
		return nil
	}
	write := s.startProbe()
	select {
	case <-write.done:
		return write.err
	case <-ctx.Done():
		return classify(ctx.Err())
	}
}

// startProbe has one write under way at most, since one that hangs cannot be called back.
func (s *Store) startProbe() *probeWrite {
	s.probe.mu.Lock()
	defer s.probe.mu.Unlock()
	if s.probe.underWay == nil {
		write := &probeWrite{done: make(chan struct{})}
		s.probe.underWay = write
		s.probe.running.Go(func() {
			write.err = s.transact(context.Background(), beating, func(tx *Tx) error { return tx.exec("UPDATE arauto_format SET probes = probes + 1") })
			s.probe.mu.Lock()
			defer s.probe.mu.Unlock()
			s.probe.underWay = nil
			close(write.done)
		})
	}
	return s.probe.underWay
}
