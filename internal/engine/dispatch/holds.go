package dispatch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"

	"github.com/arauto-webhooks/arauto/internal/store"
)

// holds is this node's copy of which orgs are on hold.
type holds struct {
	db *engine.DB
	// changed is set by a commit on this node. A change on another node is noticed when the copy has aged.
	changed atomic.Bool

	mu sync.Mutex
	// readAt is zero while there is no valid copy.
	readAt time.Time
	orgs   hook.OrgSet
}

func (h *holds) invalidate() {
	h.changed.Store(true)
}

// cover reports whether an org is on hold, either individually or through a hold on all orgs.
func (h *holds) cover(orgID int64) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()

	if err := h.refresh(); err != nil {
		return false, err
	}
	return h.orgs.Has(orgID), nil
}

// refresh reads the holds again if the copy may be out of date.
func (h *holds) refresh() error {
	hasChanged := h.changed.Swap(false)
	hasAged := h.db.IsShared() && time.Since(h.readAt) > trustFor
	if !hasChanged && !hasAged && !h.readAt.IsZero() {
		return nil
	}

	began := time.Now()
	orgs, err := engine.Read(context.Background(), h.db, func(tx *store.Tx) (hook.OrgSet, error) {
		return tx.Holds().HeldOrgs()
	})
	if err != nil {
		h.readAt = time.Time{}
		return fmt.Errorf("read the holds: %w", err)
	}
	h.orgs = orgs
	h.readAt = began
	return nil
}
