package store

import "github.com/arauto-webhooks/arauto/internal/hook"

// memory is the counters and queues that a committer's last groups read and wrote.
// They save the next group its reads, but only if nothing else has written since.
type memory struct {
	turn     turn
	counters map[int64]*orgCounter
	queues   map[int64]*hook.Queue
}

// turn places a write transaction among all others. The zero value is an unknown place.
type turn struct {
	// own counts this process's transactions, and others changes with any other process's.
	own, others int64
}

// check forgets everything unless tx comes straight after the last group.
func (m *memory) check(tx *Tx) error {
	const maxQueues = 10_000
	next := turn{own: m.turn.own + 1, others: m.turn.others}
	now, err := tx.session.turn()
	if m.turn == (turn{}) || now != next || len(m.queues)+len(m.counters) > maxQueues {
		m.counters, m.queues = map[int64]*orgCounter{}, map[int64]*hook.Queue{}
	}
	m.turn = now
	return unavailable(err)
}

// forget is for a group that failed, whose changes are here but not in the database.
func (m *memory) forget() { m.turn = turn{} }
