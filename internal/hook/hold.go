package hook

import "time"

// Hold stops all sending in one org, or with an OrgID of 0 in every org.
type Hold struct {
	OrgID  int64
	Since  time.Time
	Reason string
	By     Actor
}

// Orgs returns the orgs that the hold covers.
func (h *Hold) Orgs() OrgScope { return storedScope(h.OrgID) }
