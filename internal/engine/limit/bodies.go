package limit

import "sync"

const (
	// maxBodyBytes limits all the request bodies that are in memory.
	maxBodyBytes = 128 << 20
	// maxAllOrgsBytes limits the bodies of all orgs together, so that the operator always has room to publish.
	maxAllOrgsBytes = 64 << 20
	// maxOneOrgBytes limits the bodies of each org.
	maxOneOrgBytes = 32 << 20
)

// operatorOrgID stands for an operator key, which belongs to no org. Only maxBodyBytes limits its bodies.
const operatorOrgID = 0

// BodyMemory limits the memory for request bodies. It counts the bytes that have arrived, not the declared length. It
// is not a [Pool], because a partly read body would keep its memory while it waited for more.
type BodyMemory struct {
	mu    sync.Mutex
	total int
	// byOrg is keyed by the org that owns the request's key.
	byOrg map[int64]int
}

func newBodyMemory() *BodyMemory {
	return &BodyMemory{byOrg: map[int64]int{}}
}

// Reserve counts size more bytes for an org. If they do not fit, it counts nothing and returns false.
func (b *BodyMemory) Reserve(orgID int64, size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.total+size > maxBodyBytes {
		return false
	}
	if orgID != operatorOrgID {
		allOrgs := b.total - b.byOrg[operatorOrgID]
		if allOrgs+size > maxAllOrgsBytes || b.byOrg[orgID]+size > maxOneOrgBytes {
			return false
		}
	}

	b.add(orgID, size)
	return true
}

// Release gives back bytes that were reserved.
func (b *BodyMemory) Release(orgID int64, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(orgID, -size)
}

// add changes the counts. The caller must have locked b.mu.
func (b *BodyMemory) add(orgID int64, size int) {
	b.total += size
	b.byOrg[orgID] += size
	if b.byOrg[orgID] == 0 {
		delete(b.byOrg, orgID)
	}
}
