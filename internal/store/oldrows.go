package store

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
)

// Releases before format 3 stored payloads in the clear, and sealed secrets with the master key itself. This file
// encrypts those rows while the server serves. It is here, and not with the other migrations, because it needs the keys.
//
// The work has stages, which oldstages.go lists. Each transaction does one batch, and stores how far it has come.

// oldRowsInBatch is more than [BatchRows], since most of these rows are small and no index changes.
const oldRowsInBatch = 1000

// encryptionProgress is stored in the installation's row.
type encryptionProgress struct {
	// stage counts from 1. It is 0 when no old row is left.
	stage int
	// through is the last key that the stage has done. end is the stage's last key, or 0 if the stage has not begun.
	through, end int64
}

func (p encryptionProgress) needsMasterKey() bool { return p.stage != 0 && p.stage <= secretStages }

func (p encryptionProgress) stagesLeft() int {
	if p.stage == 0 {
		return 0
	}
	return len(oldStages) - p.stage + 1
}

func (i Installation) encryptionProgress() (encryptionProgress, error) {
	var progress encryptionProgress
	const query = "SELECT encryption_stage, encrypted_through, encryption_end FROM installation"
	err := i.sql.Query(query, nil, db.Into(&progress.stage, &progress.through, &progress.end))
	return progress, err
}

// EncryptionStatus says how far the encryption of an earlier release's data has come.
type EncryptionStatus struct {
	// Stage counts from 1 to Stages. It is 0 when everything is encrypted.
	Stage, Stages int
	// Doing names what the stage works on.
	Doing string
	// Percent is how much of the stage is done.
	Percent int
}

// Encryption reads how far the encryption of an earlier release's data has come.
func (i Installation) Encryption() (EncryptionStatus, error) {
	progress, err := i.encryptionProgress()
	if err != nil || progress.stage == 0 {
		return EncryptionStatus{Stages: len(oldStages)}, err
	}
	stage := oldStages[progress.stage-1]
	status := EncryptionStatus{Stage: progress.stage, Stages: len(oldStages), Doing: stage.about}
	if progress.end == 0 {
		return status, nil
	}

	first, _, err := stage.keyRange(i.tx)
	if err != nil {
		return EncryptionStatus{}, err
	}
	share := float64(progress.through-first+1) / float64(max(1, progress.end-first+1))
	status.Percent = int(100 * min(max(share, 0), 1))
	return status, nil
}

// encryptOldRows works until no old row is left, or until ctx ends. Other writes have the database at least half of the time.
func (s *Store) encryptOldRows(ctx context.Context) {
	const logEvery = 5 * time.Second
	var loggedAt time.Time
	for s.keys.hasOldRows.Load() && ctx.Err() == nil {
		began := time.Now()
		status, err := s.encryptBatch(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			s.log.Error("cannot encrypt the data of an earlier release; will try again", "error", err)
			db.Sleep(ctx, 10*time.Second)
		case status.Stage == 0:
			s.keys.hasOldRows.Store(false)
			s.log.Info("all stored data is encrypted")
		case time.Since(loggedAt) > logEvery:
			loggedAt = time.Now()
			s.log.Info("encrypting the data of an earlier release",
				"stage", status.Stage, "of", status.Stages, "doing", status.Doing, "percent", status.Percent)
		}
		db.Sleep(ctx, time.Since(began))
	}
}

// resealOldSecrets does the stages whose rows need the master key that sealed them.
func (s *Store) resealOldSecrets(ctx context.Context) error {
	for s.keys.hasOldRows.Load() {
		status, err := s.encryptBatch(ctx)
		if err != nil {
			return fmt.Errorf("encrypt the secrets of an earlier release: %w", err)
		}
		if status.Stage == 0 || status.Stage > secretStages {
			return nil
		}
	}
	return nil
}

func (s *Store) encryptBatch(ctx context.Context) (EncryptionStatus, error) {
	var status EncryptionStatus
	err := s.Write(ctx, func(tx *Tx) error {
		if err := tx.Locks().Installation(); err != nil {
			return err
		}
		progress, err := tx.Installation().encryptionProgress()
		if err != nil || progress.stage == 0 {
			return err
		}

		stage := oldStages[progress.stage-1]
		if err := stage.advance(tx, &progress); err != nil {
			return fmt.Errorf("encrypt %s: %w", stage.about, err)
		}
		if progress.through >= progress.end {
			progress = encryptionProgress{stage: (progress.stage + 1) % (len(oldStages) + 1)}
		}
		tx.hasErased = progress.stage == 0 // The WAL still has the old rows.

		const save = "UPDATE installation SET encryption_stage = $1, encrypted_through = $2, encryption_end = $3"
		if err := tx.sql.Exec(save, progress.stage, progress.through, progress.end); err != nil {
			return err
		}
		status, err = tx.Installation().Encryption()
		return err
	})
	return status, err
}

// oldStage encrypts the old rows of one table.
type oldStage struct {
	about string
	// key is an indexed column of positive numbers, by which the stage walks the table. Rows may share a key.
	// The stage that clears SQLite's pages has no table, and its keys are page numbers.
	table, key string
	// owner and size are SQL for the org whose lock a row needs, and for the row's bytes.
	owner, size string
	// convert encrypts the rows that the clauses select, leaving alone those that are encrypted.
	convert func(tx *Tx, clauses string, input db.Args) error
}

func (s *oldStage) keyRange(tx *Tx) (first, last int64, err error) {
	if s.table == "" {
		last, err = sqlite.PageCount(tx.sql)
		return 1, last, err
	}
	query := fmt.Sprintf("SELECT COALESCE((SELECT MIN(%s) FROM %s), 0), COALESCE((SELECT MAX(%[1]s) FROM %[2]s), 0)", s.key, s.table)
	err = tx.sql.Query(query, nil, db.Into(&first, &last))
	return first, last, err
}

// advance does one batch, and moves the progress past it.
func (s *oldStage) advance(tx *Tx, progress *encryptionProgress) error {
	if progress.end == 0 {
		// Rows that come later are encrypted already.
		_, last, err := s.keyRange(tx)
		if err != nil || last == 0 {
			return err
		}
		progress.end = last
	}
	if s.table == "" {
		last := min(progress.through+oldRowsInBatch, progress.end)
		err := sqlite.ClearUnusedSpace(tx.sql, progress.through+1, last)
		progress.through = last
		return err
	}

	last, orgIDs, err := s.nextBatch(tx, *progress)
	if err != nil {
		return err
	}
	// The locks keep an erasure from falling between the read of a row and its write, which would bring the data back.
	if err := tx.Locks().Orgs(orgIDs); err != nil {
		return err
	}
	clauses := fmt.Sprintf("WHERE %s > $1 AND %[1]s <= $2", s.key)
	if err := s.convert(tx, clauses, db.Args{progress.through, last}); err != nil {
		return err
	}
	progress.through = last
	return nil
}

// nextBatch returns the last key of the next batch, and the orgs that own its rows.
func (s *oldStage) nextBatch(tx *Tx, progress encryptionProgress) (last int64, orgIDs []int64, err error) {
	query := fmt.Sprintf("SELECT %s, %s, %s FROM %s WHERE %[1]s > $1 AND %[1]s <= $2 ORDER BY %[1]s LIMIT $3",
		s.key, s.owner, s.size, s.table)
	last = progress.end
	room := BatchBytes
	err = tx.sql.Query(query, db.Args{progress.through, progress.end, oldRowsInBatch}, func(rows db.Rows) error {
		var key, orgID int64
		var size int
		if err := rows.Scan(&key, &orgID, &size); err != nil {
			return err
		}
		if room > 0 {
			last = key
			orgIDs = append(orgIDs, orgID)
			room -= size
		}
		return nil
	})
	return last, orgIDs, err
}
