package hook

import (
	"slices"
)

// OrgScope is one org, or all orgs. The zero value is neither, so a scope that was never set reaches no data.
type OrgScope struct {
	orgID int64
	isAll bool
}

// OneOrg returns the scope of the org with an id.
func OneOrg(id int64) OrgScope { return OrgScope{orgID: id} }

// AllOrgs returns the scope of every org.
func AllOrgs() OrgScope { return OrgScope{isAll: true} }

// IsAll reports whether the scope is every org.
func (s OrgScope) IsAll() bool { return s.isAll }

// OrgID returns the id of the scope's one org, or 0.
func (s OrgScope) OrgID() int64 { return s.orgID }

// storedScope reads the org id of a hold or a job, where 0 is stored for all orgs.
func storedScope(orgID int64) OrgScope {
	if orgID == 0 {
		return AllOrgs()
	}
	return OneOrg(orgID)
}

// OrgSet is a set of orgs.
type OrgSet struct {
	// All says that every org is in the set, whatever IDs has.
	All bool
	// IDs are in order.
	IDs []int64
}

// Has reports whether an org is in the set.
func (s OrgSet) Has(orgID int64) bool {
	_, isListed := slices.BinarySearch(s.IDs, orgID)
	return s.All || isListed
}
