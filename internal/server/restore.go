package server

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// DeclareRestore marks the stopped installation as restored from a backup, and returns the time of that backup.
func (s *Storage) DeclareRestore(ctx context.Context) (time.Time, error) {
	var backupAt time.Time
	err := s.whileStopped(ctx, s.OpenExisting, func(opened *store.Store) error {
		restores := service.NewRestores(engine.NewDB(opened, limit.Machine{}))
		var err error
		backupAt, err = restores.Declare(ctx, service.CommandLine())
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	return backupAt, nil
}

// completeRestore does nothing unless the database is marked as restored.
// It must run before anything creates an org or a delivery.
func completeRestore(ctx context.Context, database *engine.DB, log *slog.Logger) error {
	restore, err := service.NewRestores(database).Complete(ctx, service.CommandLine())
	if err != nil {
		return fmt.Errorf("complete the restore from a backup: %w", err)
	}
	if restore != nil && restore.IsClockBehind() {
		log.Warn("the clock is behind the time of the backup, so ids and sequences may repeat; "+
			"correct the clock, stop the server, and run arauto restore declare", "backup_at", restore.BackupAt)
	}
	return nil
}

// checkForRestore completes a restore. It then explains the restore's hold, at every start until that hold ends.
func (s *Server) checkForRestore(ctx context.Context) error {
	if err := completeRestore(ctx, s.db, s.log); err != nil {
		return err
	}

	holds, err := engine.Read(ctx, s.db, func(tx *store.Tx) ([]*hook.Hold, error) { return tx.Holds().List() })
	if err != nil {
		return fmt.Errorf("list holds: %w", err)
	}
	for _, hold := range holds {
		if hold.IsForRestore() {
			s.log.Warn("sending is on hold, because the database was restored from a backup",
				"backup_at", hold.BackupAt, "advice", hook.RestoreAdvice)
		}
	}
	return nil
}
