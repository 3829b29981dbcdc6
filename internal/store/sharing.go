package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An answer takes about three times the bytes that were read for it: as rows, as JSON, and in a buffer that has grown.
const (
	freeReadBytes, smallReadBytes = 32 << 10, 512 << 10
	answerFactor, answerMemory    = 3, 96 << 20
	// waitTimeout is how long a request waits for its org's next connection.
	waitTimeout = 20 * time.Second
)

// shares hands the connections out. Requests and Arauto's own work have separate ones, so that sending never waits behind the API.
type shares struct {
	requestReads, ownReads, writes, parking *limit.Pool
	// isolatedReads is an isolated org's turn at ownReads, which it keeps while it rests. It never keeps one org waiting for another.
	isolatedReads *limit.Pool
	// answers is the memory of requests that have read much, which they keep until they have answered.
	answers *limit.Pool
}

func newShares(requestReads, ownReads, writes int) shares {
	const largest = answerFactor * hook.MaxPageBytes
	return shares{
		requestReads: limit.OneEach(requestReads), ownReads: limit.OneEach(ownReads), writes: limit.OneEach(writes), parking: limit.OneEach(1),
		isolatedReads: limit.OneEach(math.MaxInt32),
		answers:       limit.NewPool(limit.Limits{Capacity: answerMemory, Headroom: 1, MaxPerOrg: largest, Guaranteed: answerFactor * smallReadBytes}),
	}
}

var errLargeRead = errors.New("the read is larger than its request has room for")

// View runs read on one snapshot of the database. For a request it may run read twice.
func (s *Store) View(ctx context.Context, read func(*Tx) error) error {
	account := limit.AccountOf(ctx)
	switch {
	case !account.IsRequest && account.OrgID == NoOrg: // upkeep, which is a few goroutines
		return s.transact(ctx, reading, read)
	case !account.IsRequest && s.isolation.has(account.OrgID):
		return s.viewAndGiveWay(ctx, account.OrgID, read)
	case !account.IsRequest:
		return s.transactIn(ctx, s.shares.ownReads, account.OrgID, reading, read)
	case account.Kept(s.shares.answers) >= answerFactor*hook.MaxPageBytes:
		return s.transactIn(ctx, s.shares.requestReads, account.OrgID, reading, read)
	}

	// Nearly every read is small, so room is made only for one that turns out not to be.
	meter := &byteMeter{limit: smallReadBytes}
	err := s.transactIn(ctx, s.shares.requestReads, account.OrgID, reading, func(tx *Tx) error {
		tx.meter = meter
		return read(tx)
	})
	if meter.count <= freeReadBytes {
		return err
	}
	grant, hasRoom := limit.Grant{}, false
	if meter.count <= meter.limit {
		grant, hasRoom = s.shares.answers.TryAcquire(account.OrgID, int64(answerFactor*meter.count))
	}
	if hasRoom {
		account.Keep(grant)
		return err
	}
	account.ReleasePool(s.shares.answers) // or it would wait for itself
	if grant, err = acquire(ctx, s.shares.answers, account.OrgID, answerFactor*hook.MaxPageBytes); err != nil {
		return err
	}
	account.Keep(grant)
	return s.View(ctx, read)
}

func acquire(ctx context.Context, pool *limit.Pool, orgID, weight int64) (limit.Grant, error) {
	if grant, ok := pool.TryAcquire(orgID, weight); ok {
		return grant, nil
	}
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	return pool.Acquire(ctx, orgID, weight)
}

func (s *Store) transactIn(ctx context.Context, pool *limit.Pool, orgID int64, mode txMode, work func(*Tx) error) error {
	grant, err := acquire(ctx, pool, orgID, 1)
	if err != nil {
		return err
	}
	defer grant.Release()
	return s.transact(ctx, mode, work)
}

// viewAndGiveWay rests without a connection, or a few isolated orgs would keep them all from the others.
func (s *Store) viewAndGiveWay(ctx context.Context, orgID int64, read func(*Tx) error) error {
	turn, err := acquire(ctx, s.shares.isolatedReads, orgID, 1)
	if err != nil {
		return err
	}
	defer turn.Release()
	began := time.Now()
	defer func() { s.isolation.giveWay(time.Since(began)) }()
	return s.transactIn(ctx, s.shares.ownReads, orgID, reading, read)
}

// byteMeter counts the text and the bytes that a transaction has read. A nil one has no limit.
type byteMeter struct{ count, limit int }

func (m *byteMeter) add(bytes int) error {
	if m == nil {
		return nil
	}
	if m.count += bytes; m.count > m.limit {
		return errLargeRead
	}
	return nil
}

func (m *byteMeter) counting(scan scanner) scanner {
	if m == nil || scan == nil {
		return scan
	}
	return func(rows cursor) error { return scan(meteredCursor{rows, m}) }
}

type meteredCursor struct {
	cursor
	meter *byteMeter
}

func (c meteredCursor) Scan(targets ...any) error {
	err, bytes := c.cursor.Scan(targets...), 0
	for _, target := range targets {
		switch target := target.(type) {
		case *string:
			bytes += len(*target)
		case *[]byte:
			bytes += len(*target)
		}
	}
	return cmp.Or(err, c.meter.add(bytes))
}
