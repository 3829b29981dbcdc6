package service

import (
	"maps"
	"sync"
	"time"
)

// meter counts uses in windows of one minute. Each key's window opens with its first use.
// Unlike a token bucket, a window has a reset time to report to the client. The zero value is ready to use.
type meter[Key comparable] struct {
	mu      sync.Mutex
	windows map[Key]window
	// sweepAt is when the windows that have ended are next removed.
	sweepAt time.Time
}

type window struct {
	count  int64
	endsAt time.Time
}

func (w window) isOpenAt(now time.Time) bool { return now.Before(w.endsAt) }

// count returns the uses in a key's open window.
func (m *meter[Key]) count(key Key, now time.Time) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()

	current := m.windows[key]
	if !current.isOpenAt(now) {
		return 0
	}
	return current.count
}

// add counts one use, and returns the key's window with that use in it.
func (m *meter[Key]) add(key Key, now time.Time) window {
	m.mu.Lock()
	defer m.mu.Unlock()

	if m.windows == nil {
		m.windows = map[Key]window{}
	}
	if now.After(m.sweepAt) {
		maps.DeleteFunc(m.windows, func(_ Key, w window) bool { return !w.isOpenAt(now) })
		m.sweepAt = now.Add(time.Minute)
	}

	current := m.windows[key]
	if !current.isOpenAt(now) {
		current = window{endsAt: now.Add(time.Minute)}
	}
	current.count++
	m.windows[key] = current
	return current
}
