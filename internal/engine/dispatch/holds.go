package dispatch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
)

// holds is this node's copy of which orgs are on hold.
type holds struct {
	store *store.Store
	// changed is set by a commit on this node. A change on another node is noticed when the copy has aged.
	changed atomic.Bool

	mu sync.Mutex
	// readAt is zero while there is no valid copy.
	readAt time.Time
	orgIDs []int64 // sorted
}

func (h *holds) invalidate() {
	h.changed.Store(true)
}

// cover reports whether an org is on hold, by itself or with all orgs.
func (h *holds) cover(orgID int64) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()

	if err := h.refresh(); err != nil {
		return false, err
	}
	_, isOrgHeld := slices.BinarySearch(h.orgIDs, orgID)
	_, areAllHeld := slices.BinarySearch(h.orgIDs, store.NoOrg)
	return isOrgHeld || areAllHeld, nil
}

// refresh reads the holds again if the copy may be out of date.
func (h *holds) refresh() error {
	hasChanged := h.changed.Swap(false)
	hasAged := h.store.IsShared() && time.Since(h.readAt) > trustFor
	if !hasChanged && !hasAged && !h.readAt.IsZero() {
		return nil
	}

	began := time.Now()
	orgIDs, err := store.Read(context.Background(), h.store, (*store.Tx).HeldOrgs)
	if err != nil {
		h.readAt = time.Time{}
		return fmt.Errorf("read the holds: %w", err)
	}
	h.orgIDs = orgIDs
	h.readAt = began
	return nil
}
