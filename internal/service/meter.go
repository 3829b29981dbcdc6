package service

import (
	"maps"
	"sync"
	"time"
)

// meter counts uses in windows of a minute, each of which opens with its first use.
// Unlike a token bucket's, such a window has an end that a caller can be told.
type meter[Key comparable] struct {
	mu      sync.Mutex
	windows map[Key]window
	sweepAt time.Time
}

type window struct {
	count  int64
	endsAt time.Time
}

// count returns the uses in a key's open window.
func (m *meter[Key]) count(key Key, now time.Time) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if current := m.windows[key]; now.Before(current.endsAt) {
		return current.count
	}
	return 0
}

func (m *meter[Key]) add(key Key, now time.Time) window {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.windows == nil {
		m.windows = map[Key]window{}
	}
	if now.After(m.sweepAt) {
		maps.DeleteFunc(m.windows, func(_ Key, w window) bool { return !now.Before(w.endsAt) })
		m.sweepAt = now.Add(time.Minute)
	}
	current := m.windows[key]
	if !now.Before(current.endsAt) {
		current = window{endsAt: now.Add(time.Minute)}
	}
	current.count++
	m.windows[key] = current
	return current
}
