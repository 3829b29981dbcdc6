package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// cacheLifetime is how long a key or an org may be used after another process has changed it.
const cacheLifetime = time.Second

// directory is a copy of the keys, orgs and schemas that have been asked for, as of one
// revision. It keeps what was found, never what was missing, so strangers cannot fill it.
type directory struct {
	revision int64
	keys     *cache[hook.KeyDigest, *hook.Key]
	orgs     *cache[hook.OrgName, *hook.Org]
	orgsByID *cache[int64, *hook.Org]
	apps     *cache[hook.AppName, *hook.Org]
	schemas  *cache[string, *schema.Entry]
	// enforced names, in order, the types that have one.
	enforced []string
	// confirmedAt is from before the revision was last read.
	confirmedAt time.Time
}

// enforcedSchema returns nil if an event of the type may have any data.
func (d *directory) enforcedSchema(ctx context.Context, s *store.Store, eventType string) (*schema.Entry, error) {
	if _, enforced := slices.BinarySearch(d.enforced, eventType); !enforced {
		return nil, nil
	}
	return d.schemas.get(eventType, func() (*schema.Entry, error) {
		switch entry, err := store.Read(ctx, s, func(tx *store.Tx) (*hook.EventType, error) { return tx.EventType(eventType) }); {
		case hook.CodeOf(err) == hook.CodeNotFound, err == nil && !entry.Enforce: // it has just changed
			return nil, nil
		case err != nil:
			return nil, err
		default:
			return schema.CompileEntry(entry)
		}
	})
}

// directories keeps the directory true with one query a second, however many orgs are busy.
type directories struct {
	current atomic.Pointer[directory]
	// asking lets one caller ask while the others wait for its answer.
	asking *semaphore.Weighted
}

func (d *directories) get(ctx context.Context, s *store.Store) (*directory, error) {
	isGood := func(known *directory) bool { return known != nil && time.Since(known.confirmedAt) < cacheLifetime }
	if known := d.current.Load(); isGood(known) {
		return known, nil
	}
	// A database that hangs must not be waited for by each caller in turn.
	// And every request needs this read, so it waits behind none.
	ctx, cancel := context.WithTimeout(limit.With(ctx, new(limit.Account)), 3*time.Second)
	defer cancel()
	if err := d.asking.Acquire(ctx, 1); err != nil {
		return nil, hook.Errorf(hook.CodeUnavailable, "the database is unavailable; try again").WithRetryAfter(time.Second)
	}
	defer d.asking.Release(1)
	known := d.current.Load()
	if isGood(known) {
		return known, nil
	}
	now := time.Now()
	fresh, err := store.Read(ctx, s, func(tx *store.Tx) (*directory, error) {
		revision, err := tx.AccessRevision()
		if err != nil || known != nil && known.revision == revision {
			return new(*cmp.Or(known, new(directory))), err
		}
		enforced, err := tx.EnforcedTypes()
		slices.Sort(enforced)
		return &directory{
			revision: revision, enforced: enforced,
			keys: new(cache[hook.KeyDigest, *hook.Key]), orgs: new(cache[hook.OrgName, *hook.Org]), apps: new(cache[hook.AppName, *hook.Org]),
			orgsByID: new(cache[int64, *hook.Org]), schemas: new(cache[string, *schema.Entry]),
		}, err
	})
	if err != nil {
		return nil, err
	}
	fresh.confirmedAt = now
	d.current.Store(fresh)
	return fresh, nil
}

// schemasOf returns, by type, the enforced schemas of some events.
func (d *directories) schemasOf(ctx context.Context, s *store.Store, events []hook.Event) (map[string]*schema.Entry, error) {
	known, err := d.get(ctx, s)
	if err != nil || len(known.enforced) == 0 {
		return nil, err
	}
	schemas := map[string]*schema.Entry{}
	for i := 0; err == nil && i < len(events); i++ {
		schemas[events[i].Type], err = known.enforcedSchema(ctx, s, events[i].Type)
	}
	return schemas, err
}

// drop waits for a caller who is asking, so that a revision read before a change cannot be stored after it.
func (d *directories) drop() {
	_ = d.asking.Acquire(context.Background(), 1) // which cannot fail
	defer d.asking.Release(1)
	d.current.Store(nil)
}

type cache[Key comparable, Value any] struct {
	mu      sync.RWMutex
	entries map[Key]Value
}

func (c *cache[Key, Value]) get(key Key, load func() (Value, error)) (Value, error) {
	const maxEntries = 50_000
	c.mu.RLock()
	value, found := c.entries[key]
	c.mu.RUnlock()
	if found {
		return value, nil
	}
	value, err := load()
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries == nil || len(c.entries) >= maxEntries {
			c.entries = map[Key]Value{}
		}
		c.entries[key] = value
	}
	return value, err
}
