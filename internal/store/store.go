package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/seal"
)

// Options say which database to open.
type Options struct {
	// Path names a SQLite file, which is made if it is missing. Without one, PostgresURL is used.
	Path        string
	PostgresURL string
	// MasterKey may be nil for work that touches no secret.
	MasterKey *seal.Key
}

// Store is an open database.
type Store struct {
	database   database
	masterKey  *seal.Key
	committers []*committer
	floods     floods
	sieves     sieves
	// erasedSinceScrub is set while SQLite's WAL may hold erased data.
	erasedSinceScrub atomic.Bool
	listeners        []func(*Commit)
	doorbell         *doorbell // nil on SQLite
}

// Commit tells listeners what a transaction did that others may be waiting for.
type Commit struct {
	PublishedIn []int64 // orgs whose feed grew
	Accepted    int     // events
	Queues      []QueueChange
	// Elsewhere, with nothing else, says that another node has committed something.
	Elsewhere bool
}

// QueueChange says that a queue may have something new to send.
type QueueChange struct {
	WebhookRef   int64
	OrgID        int64
	Revision     int64
	LastSequence int64
	DueAt        time.Time
	// AsOf is a time at or after which the queue had this Revision. It may be zero.
	AsOf time.Time
	// Fresh holds the deliveries that the commit made, in order, to save reading them back.
	Fresh []Job
	// Unblocked is set when an earlier delivery came to lead its lane.
	Unblocked bool
}

func changeOf(queue *hook.Queue) QueueChange {
	return QueueChange{
		WebhookRef: queue.WebhookRef, OrgID: queue.OrgID,
		Revision: queue.Revision, LastSequence: queue.LastSequence, DueAt: queue.DueAt,
	}
}

// Open opens a database, migrates it and checks the master key.
func Open(ctx context.Context, options Options) (*Store, error) {
	store := &Store{masterKey: options.MasterKey}
	var err error
	writers := 1
	if options.Path != "" {
		store.database, err = openSQLite(ctx, options.Path)
	} else {
		writers = postgresWriters
		store.doorbell = &doorbell{node: rand.Text(), rings: make(chan struct{}, 1)}
		store.database, err = openPostgres(ctx, options.PostgresURL, store.doorbell.node)
	}
	if err != nil {
		return nil, err
	}
	if options.MasterKey != nil {
		if err := store.Update(ctx, NoOrg, (*Tx).checkMasterKey); err != nil {
			return nil, errors.Join(err, store.database.close())
		}
	}
	for range writers {
		store.committers = append(store.committers, startCommitter(store, maxWaitingWeight/max(1, writers/2)))
	}
	return store, nil
}

// Close commits what is waiting and closes the database.
func (s *Store) Close() error {
	for _, committer := range s.committers {
		committer.stop()
	}
	return s.database.close()
}

// Listen has listener called after each commit, before its caller is answered.
// It must be called before the store is shared, and listener must not block.
func (s *Store) Listen(listener func(*Commit)) { s.listeners = append(s.listeners, listener) }

// Ping reports whether the database answers, and is not a read-only standby.
func (s *Store) Ping(ctx context.Context) error {
	return s.View(ctx, func(tx *Tx) error {
		if _, err := tx.keyCheck(); err != nil || !s.IsShared() {
			return err
		}
		var readOnly bool
		err := tx.query("SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on'", nil, into(&readOnly))
		if readOnly {
			return unavailable(errors.New("the database is read-only"))
		}
		return err
	})
}

// View runs read on one snapshot of the database.
func (s *Store) View(ctx context.Context, read func(*Tx) error) error {
	return s.transact(ctx, reading, read)
}

// Read is [Store.View] for a read with a result.
func Read[Result any](ctx context.Context, s *Store, read func(*Tx) (Result, error)) (result Result, err error) {
	err = s.View(ctx, func(tx *Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}

// Update runs write in a transaction that holds the org's lock.
func (s *Store) Update(ctx context.Context, orgID int64, write func(*Tx) error) error {
	return s.transact(ctx, writing, func(tx *Tx) error {
		counters, err := tx.lockOrgs([]int64{orgID})
		if err != nil {
			return err
		}
		if !counters[orgID].isLive() {
			return hook.NotFound("org")
		}
		return write(tx)
	})
}

func (s *Store) transact(ctx context.Context, mode txMode, work func(*Tx) error) error {
	session, err := s.database.begin(ctx, mode)
	if err != nil {
		return unavailable(err)
	}
	began := time.Now()
	tx := &Tx{ctx: ctx, session: session, masterKey: s.masterKey, now: began.UTC().Truncate(time.Microsecond)}
	if err := tx.run(work); err != nil {
		return err
	}
	for i := range tx.commit.Queues {
		tx.commit.Queues[i].AsOf = began
	}
	if len(tx.commit.PublishedIn)+len(tx.commit.Queues) > 0 {
		s.tell(&tx.commit)
		s.doorbell.ring()
	}
	return nil
}

func (s *Store) tell(commit *Commit) {
	for _, listener := range s.listeners {
		listener(commit)
	}
}

func unavailable(cause error) error {
	if cause == nil {
		return nil
	}
	return &hook.Error{Code: hook.CodeUnavailable, Message: "the database is unavailable; try again", RetryAfter: time.Second, Cause: cause}
}
