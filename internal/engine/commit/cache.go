package commit

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	maxCachedOrgs = 1 << 15
	maxCachedRows = 10_000
)

// cache keeps the rows that a writer's recent groups have read, so that the next group need not read them again. Only
// the writer's goroutine uses the cache.
type cache struct {
	// subscriptions are by org.
	// An entry is stale once the org's revision has moved, which a group checks under the org's lock.
	subscriptions *simplelru.LRU[int64, *Subscriptions]

	// The cached counters and queues are valid only until another transaction writes, in any process. Only SQLite can
	// detect such a write, so they are not cached on PostgreSQL.
	lastWrite db.WriteCount
	counters  *simplelru.LRU[int64, *store.OrgCounter]
	queues    *simplelru.LRU[int64, *hook.Queue]
}

func newCache() *cache {
	return &cache{
		subscriptions: newLRU[int64, *Subscriptions](maxCachedOrgs),
		counters:      newLRU[int64, *store.OrgCounter](maxCachedRows),
		queues:        newLRU[int64, *hook.Queue](maxCachedRows),
	}
}

func newLRU[Key comparable, Value any](size int) *simplelru.LRU[Key, Value] {
	cache, _ := simplelru.NewLRU[Key, Value](size, nil) // This fails only for a size below 1.
	return cache
}

// begin clears the cached rows if any other transaction has written since the last group.
func (c *cache) begin(tx *store.Tx) error {
	count, err := tx.WriteCount()
	if err != nil {
		return err
	}
	if !count.Follows(c.lastWrite) {
		c.forgetRows()
	}
	c.lastWrite = count
	return nil
}

// keepsRows reports whether the rows of the present group may be of use to the next.
func (c *cache) keepsRows() bool { return c.lastWrite != db.WriteCount{} }

func (c *cache) forgetRows() {
	c.lastWrite = db.WriteCount{}
	if c.counters.Len() > 0 || c.queues.Len() > 0 {
		c.counters = newLRU[int64, *store.OrgCounter](maxCachedRows)
		c.queues = newLRU[int64, *hook.Queue](maxCachedRows)
	}
}
