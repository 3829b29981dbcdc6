package limit

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// isolationSpan is how long an org stays isolated after it last asked for too much.
	isolationSpan = time.Second
	// longestRest limits the delay that one slow commit imposes on isolated orgs.
	longestRest = 100 * time.Millisecond
)

// Isolation keeps a busy org from slowing the others on PostgreSQL, where several transactions write at once. An
// isolated org uses separate writers, so the other orgs do not wait for its long commits. That is not enough once all
// processors are busy. So while the other orgs' commits are slow, an isolated org also sleeps between operations.
// This sleep is called a rest.
type Isolation struct {
	isOn bool
	// until has a time for the id of each org that has been isolated.
	until sync.Map
	// restUntil is how long isolated orgs must rest, in nanoseconds since 1970.
	restUntil atomic.Int64
	// turns lets each isolated org make one read at a time, and keeps no org waiting for another.
	turns *Pool
}

func newIsolation(isOn bool) *Isolation { return &Isolation{isOn: isOn, turns: OneEach(math.MaxInt32)} }

// Isolate isolates an org for a short while.
func (i *Isolation) Isolate(orgID int64) {
	if i.isOn {
		i.until.Store(orgID, time.Now().Add(isolationSpan))
	}
}

// Has reports whether an org is isolated.
func (i *Isolation) Has(orgID int64) bool {
	until, found := i.until.Load(orgID)
	return found && time.Now().Before(until.(time.Time))
}

// NoteCommit records the duration of a commit for ordinary orgs. If it took more than twice the usual time, isolated
// orgs must rest.
func (i *Isolation) NoteCommit(took, usual time.Duration) {
	late := took - 2*usual
	if late <= 0 {
		return
	}
	restUntil := time.Now().Add(min(4*late, longestRest)).UnixNano()
	i.restUntil.Store(max(i.restUntil.Load(), restUntil))
}

// RestAfter sleeps after work for an isolated org, if a rest is required. The sleep is at most three times the
// duration of the work, so the org keeps at least a quarter of its throughput.
func (i *Isolation) RestAfter(took time.Duration) {
	time.Sleep(min(3*took, time.Until(time.Unix(0, i.restUntil.Load()))))
}

// Pace runs a read for an org. If the org is isolated, Pace then rests, and the org's next read waits for that rest.
// No connection is in use during the rest. Otherwise a few isolated orgs could occupy all the connections.
func (i *Isolation) Pace(ctx context.Context, orgID int64, read func() error) error {
	if !i.Has(orgID) {
		return read()
	}
	turn, err := i.turns.Acquire(ctx, orgID, 1)
	if err != nil {
		return err
	}
	defer turn.Release()

	began := time.Now()
	err = read()
	i.RestAfter(time.Since(began))
	return err
}
