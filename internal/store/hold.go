package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var holds = newTable("holds", func(h *hook.Hold) []column {
	return append([]column{{key, "org_id", &h.OrgID}, {fixed, "since", asTime(&h.Since)}, {mutable, "reason", &h.Reason}}, actorColumns(&h.By)...)
})

// isHeld returns the condition that an org, given as SQL, is under a hold.
func isHeld(orgID string) string {
	return "EXISTS (SELECT 1 FROM holds WHERE holds.org_id IN (0, " + orgID + "))"
}

// Holds returns all that are in force, in order of org.
func (tx *Tx) Holds() ([]*hook.Hold, error) { return holds.find(tx, "ORDER BY org_id") }

// HeldOrgs is the ids alone of [Tx.Holds].
func (tx *Tx) HeldOrgs() (orgIDs []int64, err error) {
	err = tx.query("SELECT org_id FROM holds ORDER BY org_id", nil, onto(&orgIDs))
	return orgIDs, err
}

// HoldsOn returns the hold on all orgs and the one on this org, as far as they are in force.
func (tx *Tx) HoldsOn(orgID int64) ([]*hook.Hold, error) {
	return holds.find(tx, "WHERE org_id IN (0, $1) ORDER BY org_id", orgID)
}

// PutHold begins a hold. One that is in force stays as it is, but for a new reason.
func (tx *Tx) PutHold(hold *hook.Hold) error {
	tx.commit.HoldsChanged = true
	return tx.exec("INSERT INTO holds VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (org_id) DO UPDATE SET reason = COALESCE(NULLIF($3, ''), holds.reason)",
		hold.OrgID, micros(tx.now), hold.Reason, string(hold.By.Type), hold.By.ID, hold.By.Name)
}

// ReleaseHold ends a hold, and reports whether there was one.
func (tx *Tx) ReleaseHold(orgID int64) (bool, error) {
	var since time.Time
	if err := tx.query("DELETE FROM holds WHERE org_id = $1 RETURNING since", args{orgID}, into(asTime(&since))); err != nil || since.IsZero() {
		return false, err
	}
	tx.commit.HoldsChanged = true
	return true, tx.excuse(orgID, since)
}

// excuse credits each failing or stopped webhook with the time that it was under a hold. Another hold that goes on will credit its own span.
func (tx *Tx) excuse(orgID int64, since time.Time) error {
	const timed = "WHERE (failing_since > 0 OR " + awaitsAbandoning + ") AND CAST($1 AS BIGINT) IN (0, org_id)"
	var locked []int64
	err := tx.query("SELECT DISTINCT org_id FROM queues "+timed+" ORDER BY org_id", args{orgID}, onto(&locked))
	if err == nil && orgID == NoOrg {
		err = tx.LockOrgs(locked)
	}
	found, findErr := queues.find(tx, timed, orgID)
	others, holdsErr := tx.Holds()
	var stopped []*hook.Queue
	for _, queue := range found {
		until := tx.now
		for _, other := range others {
			if other.OrgID == NoOrg || other.OrgID == queue.OrgID {
				until = hook.Earliest(until, other.Since)
			}
		}
		if _, isLocked := slices.BinarySearch(locked, queue.OrgID); !isLocked || err != nil {
			continue
		}
		if queue.ExcludeTimeOnHold(hook.Period{Since: since, Until: until}); queue.Status == hook.Enabled {
			err = tx.saveQueue(queue)
		} else { // these may be many, and the dispatcher has nothing to do for them
			queue.Revision++
			stopped = append(stopped, queue)
		}
	}
	return cmp.Or(err, findErr, holdsErr, queues.update(tx, stopped...))
}

// MarkHeld sets Held on some orgs.
func (tx *Tx) MarkHeld(listed ...*hook.Org) error {
	held, err := tx.HeldOrgs()
	for _, org := range listed {
		org.Held = slices.Contains(held, NoOrg) || slices.Contains(held, org.ID)
	}
	return err
}
