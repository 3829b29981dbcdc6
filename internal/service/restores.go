package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Restores makes a database that was restored from a backup safe to use.
//
// A restore has two steps. First the database is marked, by "arauto backup" or by [Restores.Declare].
// Then the first server that starts on the database calls [Restores.Complete].
type Restores struct{ options *Options }

// NewRestores returns the use cases for restores. They run before the other use cases exist, and need only the database.
func NewRestores(database *engine.DB) *Restores { return &Restores{options: &Options{DB: database}} }

// Declare marks the database as restored, unless it is already marked. It returns the time of the backup.
func (s *Restores) Declare(ctx context.Context, caller *Caller) (time.Time, error) {
	backupAt, err := commit(ctx, s.options, caller, inInstallation(auth.HandleIncidents), declareRestore)
	if err != nil {
		return time.Time{}, err
	}
	return *backupAt, nil
}

func declareRestore(tx *change) (*time.Time, error) {
	isUsed, err := tx.Installation().HasMasterKey()
	if err != nil {
		return nil, err
	}
	if !isUsed {
		return nil, errors.New("no server has run on this database; load the backup into it first")
	}

	backupAt, err := tx.Restores().Marked()
	if err != nil {
		return nil, err
	}
	if !backupAt.IsZero() {
		tx.skipAudit("the database is already marked")
		return &backupAt, nil
	}

	backupAt, err = tx.Restores().Mark()
	if err != nil {
		return nil, err
	}
	tx.audit(installation, "restore.declare", "", backupFields(backupAt))
	return &backupAt, nil
}

// Complete raises the counters of a marked database, starts a hold on all orgs and removes the mark, in one
// transaction. It returns nil if the database is not marked, or if another node has completed the restore first.
func (s *Restores) Complete(ctx context.Context, caller *Caller) (*hook.Restore, error) {
	needs := inInstallation(auth.HandleIncidents)
	if err := needs.check(caller); err != nil {
		return nil, err
	}
	// Looking first spares an ordinary start the installation's lock.
	backupAt, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (time.Time, error) { return tx.Restores().Marked() })
	if err != nil {
		return nil, err
	}
	if backupAt.IsZero() {
		return nil, nil
	}
	return commit(ctx, s.options, caller, needs, completeRestore)
}

func completeRestore(tx *change) (*hook.Restore, error) {
	backupAt, err := tx.Restores().Marked()
	if err != nil {
		return nil, err
	}
	if backupAt.IsZero() {
		tx.skipAudit("another node has completed the restore")
		return nil, nil
	}

	restore := hook.Restore{BackupAt: backupAt, CompletedAt: tx.Now()}
	if err := tx.Restores().Complete(restore); err != nil {
		return nil, err
	}
	// Nothing is known about the time since the backup, so that time must not disable or abandon a webhook.
	if err := excludeTimeOnHold(tx.Tx, hook.AllOrgs(), backupAt); err != nil {
		return nil, fmt.Errorf("exclude the time since the backup: %w", err)
	}
	if err := tx.Holds().PutForRestore(backupAt, tx.caller.Actor()); err != nil {
		return nil, fmt.Errorf("store the hold: %w", err)
	}

	tx.audit(installation, "restore.complete", "", backupFields(backupAt))
	tx.audit(installation, "hold.put", "all", auditFields{"reason": shown(hook.RestoreReason)}.added())
	return &restore, nil
}

func backupFields(backupAt time.Time) map[string]hook.Change {
	return auditFields{"backup_at": shown(backupAt.UTC().Format(time.RFC3339Nano))}.added()
}
