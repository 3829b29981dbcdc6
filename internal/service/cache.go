package service

import (
	"sync"
	"time"
)

// cacheLifetime is how long a key or an org may be used after another process has changed it.
const cacheLifetime = time.Second

// cache keeps what was found, never what was missing, so strangers cannot fill it.
type cache[Key comparable, Value any] struct {
	mu sync.RWMutex
	// All entries expire together, which needs no eviction. generation tells a
	// load that began before they did, and whose result may already be too old.
	entries    map[Key]Value
	expiresAt  time.Time
	generation int
}

func (c *cache[Key, Value]) get(key Key, load func() (Value, error)) (Value, error) {
	now := time.Now()
	c.mu.RLock()
	value, found := c.entries[key]
	expired, generation := !now.Before(c.expiresAt), c.generation
	c.mu.RUnlock()
	if expired {
		generation = c.clear()
	} else if found {
		return value, nil
	}

	value, err := load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && generation == c.generation {
		c.entries[key] = value
	}
	return value, err
}

func (c *cache[Key, Value]) clear() (generation int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.expiresAt = map[Key]Value{}, time.Now().Add(cacheLifetime)
	c.generation++
	return c.generation
}
