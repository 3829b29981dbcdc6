package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// Options say which database to open.
type Options struct {
	// Path names a SQLite file, which is made if it is missing. Without one, PostgresURL is used.
	Path        string
	PostgresURL string
	// MasterKey may be nil for work that touches no secret.
	MasterKey *seal.Key
	// LockOutServer is nil for a server. Any other program upgrades an older format only
	// if this succeeds and no node is running, since a running server may be of the older release.
	LockOutServer func() (unlock func() error, err error)
	// Log may be nil.
	Log *slog.Logger
}

// Store is an open database.
type Store struct {
	database   database
	masterKey  *seal.Key
	log        *slog.Logger
	committers []*committer
	shares     shares
	probe      probe
	isolation  isolation
	commitTime atomic.Int64
	scrubbing  scrubbing
	listeners  []func(*Commit)
	notifier   *notifier // nil on SQLite
}

// Open opens a database, migrates it and checks the master key.
func Open(ctx context.Context, options Options) (_ *Store, err error) {
	store := &Store{masterKey: options.MasterKey, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	writers := 1
	if options.Path != "" {
		store.shares = newShares(3, min(3, max(1, runtime.GOMAXPROCS(0)/2)), 1) // a read takes a processor, and a fan-out starts hundreds at once
		store.database, err = openSQLite(ctx, options.Path)
	} else {
		writers, store.shares = postgresWriters, newShares(4, min(4, runtime.GOMAXPROCS(0)), 2)
		store.notifier = &notifier{node: rand.Text(), committed: make(chan struct{}, 1)}
		store.database, err = openPostgres(ctx, options.PostgresURL, store.notifier.node)
	}
	if err != nil {
		return nil, err
	}
	if err = store.migrate(ctx, options.LockOutServer); err == nil && options.MasterKey != nil {
		err = store.Update(ctx, NoOrg, (*Tx).checkMasterKey)
	}
	if err != nil {
		return nil, errors.Join(err, store.database.close())
	}
	store.scrubbing.within(0) // the last process may have been killed just after an erasure
	for i := range writers {
		store.committers = append(store.committers, startCommitter(store, writers > 1 && i >= writers/2))
	}
	return store, nil
}

// Close commits what is waiting and closes the database.
func (s *Store) Close() error {
	for _, committer := range s.committers {
		committer.stop()
	}
	s.probe.running.Wait()
	return s.database.close()
}

// Read is [Store.View] for a read with a result.
func Read[Result any](ctx context.Context, s *Store, read func(*Tx) (Result, error)) (result Result, err error) {
	err = s.View(ctx, func(tx *Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}

// Update runs write in a transaction that holds the org's lock, and then each of its sequels in another.
// If a sequel fails, what came before it stands.
func (s *Store) Update(ctx context.Context, orgID int64, write func(*Tx) error) (err error) {
	for writes := []func(*Tx) error{write}; len(writes) > 0 && err == nil; writes = writes[1:] {
		err = s.updateIn(ctx, s.shares.writes, orgID, func(tx *Tx) error {
			err := writes[0](tx)
			writes = append(writes, tx.sequels...)
			return err
		})
		ctx = context.WithoutCancel(ctx) // a caller who left and came back would be told that it is done
	}
	return err
}

func (s *Store) updateIn(ctx context.Context, pool *limit.Pool, orgID int64, write func(*Tx) error) error {
	return s.transactIn(ctx, pool, cmp.Or(orgID, limit.AccountOf(ctx).OrgID), writing, func(tx *Tx) error {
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
		return classify(err)
	}
	began := time.Now()
	tx := &Tx{ctx: ctx, session: session, masterKey: s.masterKey, now: began.UTC().Truncate(time.Microsecond)}
	if err := tx.run(work); err != nil {
		return err
	}
	if mode == beating || tx.commit.Accepted > 0 {
		s.probe.committedAt.Store(&began)
	}
	if tx.erased {
		s.scrubbing.within(0)
	}
	for i := range tx.commit.Queues {
		tx.commit.Queues[i].AsOf = began
	}
	if len(tx.commit.PublishedIn)+len(tx.commit.Queues) > 0 || tx.commit.HoldsChanged || tx.commit.JobStarted {
		s.tell(&tx.commit)
		s.notifier.notify()
	}
	return nil
}
