package dispatch

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store"
)

// holds is this node's copy of which orgs are on hold.
type holds struct {
	store *store.Store
	// changed is set by a commit on this node. Another node's is noticed when the copy has aged.
	changed atomic.Bool

	mu     sync.Mutex
	readAt time.Time
	orgIDs []int64 // in order
}

// cover reports whether nothing may be sent in an org.
func (h *holds) cover(orgID int64) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now := time.Now(); h.changed.Swap(false) || h.readAt.IsZero() || h.store.IsShared() && now.Sub(h.readAt) > trustFor {
		orgIDs, err := store.Read(context.Background(), h.store, (*store.Tx).HeldOrgs)
		if err != nil {
			h.readAt = time.Time{}
			return true, err
		}
		h.orgIDs, h.readAt = orgIDs, now
	}
	_, isHeld := slices.BinarySearch(h.orgIDs, orgID)
	return isHeld || len(h.orgIDs) > 0 && h.orgIDs[0] == store.NoOrg, nil
}
