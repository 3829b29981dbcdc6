package store

import "github.com/arauto-webhooks/arauto/internal/db"

// readRestore looks for the mark of a backup, and then for the hold that a restore has started.
func (s *surveyor) readRestore() error {
	// In an older format, only a SQLite file from "arauto backup" has the table.
	hasMarkTable := s.isFormat3OrLater
	if !hasMarkTable && s.survey.Postgres == nil {
		const query = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'restore_mark')"
		if err := s.readRow(query, nil, &hasMarkTable); err != nil {
			return err
		}
	}
	if !hasMarkTable {
		return nil
	}

	if err := s.readRow("SELECT MAX(backup_at) FROM restore_mark", nil, db.Time(&s.survey.BackupAt)); err != nil {
		return err
	}
	s.survey.IsMarkedAsBackup = !s.survey.BackupAt.IsZero()
	if s.survey.IsMarkedAsBackup || !s.isFormat3OrLater {
		return nil
	}
	return s.readRow("SELECT MAX(backup_at) FROM holds", nil, db.Time(&s.survey.BackupAt))
}

// countIssuedIDs counts the ids from first to last, without those that restores have skipped.
func (s *surveyor) countIssuedIDs(first, last int64) (int64, error) {
	if !s.isFormat3OrLater {
		return last - first + 1, nil
	}
	const query = `
		SELECT CAST(COALESCE(SUM(skipped_through - CASE WHEN skipped_after < $1 THEN $1 - 1 ELSE skipped_after END), 0) AS BIGINT)
		FROM restores WHERE skipped_through >= $1 AND skipped_through < $2`
	var skipped int64
	if err := s.readRow(query, db.Args{first, last}, &skipped); err != nil {
		return 0, err
	}
	return last - first + 1 - skipped, nil
}
