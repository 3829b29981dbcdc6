package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// keyUsePrecision is the precision of a key's last-used time. A busy key causes one write in each such interval.
	keyUsePrecision = time.Minute
	// keyUseInterval is how often the times are written.
	keyUseInterval = 2 * time.Second
)

// knownKey is a cached key with its principal, which every request needs.
type knownKey struct {
	*hook.Key
	principal auth.Principal
	// notedAt is when this node last noted the key's use, in nanoseconds since 1970.
	notedAt atomic.Int64
}

// keyUse buffers the last-used times of keys, so that no request waits for them to be written.
type keyUse struct {
	mu     sync.Mutex
	usedAt map[string]time.Time // by key id
}

func (u *keyUse) note(key *knownKey, now time.Time) {
	if now.Sub(time.Unix(0, key.notedAt.Load())).Abs() < keyUsePrecision {
		return
	}
	key.notedAt.Store(now.UnixNano())
	u.add(map[string]time.Time{key.ID: now})
}

func (u *keyUse) add(usedAt map[string]time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.usedAt == nil {
		u.usedAt = map[string]time.Time{}
	}
	for id, at := range usedAt {
		u.usedAt[id] = hook.Latest(u.usedAt[id], at)
	}
}

// take removes up to one batch of the times, and returns them.
func (u *keyUse) take() map[string]time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	batch := map[string]time.Time{}
	for id, at := range u.usedAt {
		if len(batch) == store.BatchRows {
			break
		}
		batch[id] = at
		delete(u.usedAt, id)
	}
	return batch
}

// RecordKeyUse stores when keys were last used, until ctx ends.
func (a *Auth) RecordKeyUse(ctx context.Context) {
	ticker := time.NewTicker(keyUseInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			a.saveKeyUse(ctx)
		case <-ctx.Done():
			finalCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			a.saveKeyUse(finalCtx)
			return
		}
	}
}

// saveKeyUse writes the buffered times. If a write fails, the times stay in the buffer for the next call.
// The error is not logged, because other components report a database outage.
func (a *Auth) saveKeyUse(ctx context.Context) {
	for {
		batch := a.keyUse.take()
		if len(batch) == 0 {
			return
		}
		_, err := commit(ctx, a.options, system(), inInstallation(auth.SignedIn), func(tx *change) (*noResult, error) {
			tx.skipAudit("using a key changes nothing")
			return &noResult{}, tx.SaveKeyUse(batch)
		})
		if err != nil {
			a.keyUse.add(batch)
			return
		}
	}
}
