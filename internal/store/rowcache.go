package store

import "github.com/arauto-webhooks/arauto/internal/hook"

// rowCache is the counters and queues that a committer's last groups read and wrote. It saves the next
// group its reads. It is stale once any other transaction, in any process, has written, which only SQLite can tell.
type rowCache struct {
	asOf     writeCount
	counters map[int64]*orgCounter
	queues   map[int64]*hook.Queue
}

// writeCount places a write transaction among all others. The zero value is an unknown place.
type writeCount struct {
	// own counts this process's transactions, and others changes with any other process's.
	own, others int64
}

// check forgets everything unless tx comes straight after the last group.
func (c *rowCache) check(tx *Tx) error {
	const maxRows = 10_000
	next := writeCount{own: c.asOf.own + 1, others: c.asOf.others}
	now, err := tx.session.writeCount()
	if c.asOf == (writeCount{}) || now != next || len(c.queues)+len(c.counters) > maxRows {
		c.counters, c.queues = map[int64]*orgCounter{}, map[int64]*hook.Queue{}
	}
	c.asOf = now
	return classify(err)
}

// forget is for a group that failed, whose changes are here but not in the database.
func (c *rowCache) forget() { c.asOf = writeCount{} }
