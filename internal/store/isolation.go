package store

import (
	"sync"
	"sync/atomic"
	"time"
)

// isolation keeps the orgs that ask much of a database with several writers from slowing the others. They have committers of their own,
// which spares the others their long commits. That is not enough once the processors are all busy, so then they also rest.
type isolation struct {
	// until has a time for the id of each org that has been isolated.
	until sync.Map
	// restUntil is how long they owe the others a rest, in nanoseconds since 1970.
	restUntil atomic.Int64
}

const (
	isolationSpan = time.Second
	// wideFanOut is how many more deliveries than events isolate the org that publishes them.
	wideFanOut = 50
)

func (i *isolation) has(orgID int64) bool {
	until, found := i.until.Load(orgID)
	return found && time.Now().Before(until.(time.Time))
}

// noteCommit has isolated orgs owe a rest if a commit for other orgs took more than twice the usual time.
func (i *isolation) noteCommit(took, usual time.Duration) {
	const longest = 100 * time.Millisecond
	if late := took - 2*usual; late > 0 {
		i.restUntil.Store(max(i.restUntil.Load(), time.Now().Add(min(4*late, longest)).UnixNano()))
	}
}

// giveWay follows work for an isolated org with the rest that is owed. The org keeps at least a quarter of its pace.
func (i *isolation) giveWay(took time.Duration) {
	time.Sleep(min(3*took, time.Until(time.Unix(0, i.restUntil.Load()))))
}

// Isolate has an org's publishes and outcomes committed apart from other orgs' for a while, where the database has several writers.
func (s *Store) Isolate(orgID int64) {
	if len(s.committers) > 1 {
		s.isolation.until.Store(orgID, time.Now().Add(isolationSpan))
	}
}

// committerFor keeps an org to one writer, so that writers seldom wait for each other's locks. The second half of them are for isolated orgs.
func (s *Store) committerFor(orgID int64) *committer {
	half := len(s.committers) / 2
	if half == 0 {
		return s.committers[0]
	}
	place := PartitionOf(orgID) % half
	if s.isolation.has(orgID) {
		place += half
	}
	return s.committers[place]
}
