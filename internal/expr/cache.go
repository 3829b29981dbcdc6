package expr

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cache is an LRU cache of compiled values, keyed by their source text. It limits the total size of its entries instead
// of their number, because their sizes differ widely.
type cache[Value any] struct {
	maxSize int

	mu      sync.Mutex
	entries *simplelru.LRU[string, cacheEntry[Value]]
	size    int
}

type cacheEntry[Value any] struct {
	value Value
	size  int
}

func newCache[Value any](maxSize int) *cache[Value] {
	c := &cache[Value]{maxSize: maxSize}
	onDrop := func(_ string, entry cacheEntry[Value]) { c.size -= entry.size }
	c.entries, _ = simplelru.NewLRU(math.MaxInt, onDrop) // It fails only for a capacity below 1.
	return c
}

func (c *cache[Value]) get(source string) (value Value, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	entry, found := c.entries.Get(source)
	return entry.value, found
}

func (c *cache[Value]) add(source string, value Value, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()

	// Another goroutine may have compiled the same source meanwhile.
	if c.entries.Contains(source) {
		return
	}
	c.entries.Add(source, cacheEntry[Value]{value: value, size: size})
	c.size += size

	for c.size > c.maxSize {
		c.entries.RemoveOldest()
	}
}
