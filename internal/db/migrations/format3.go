package migrations

import (
	"fmt"
	"io/fs"
	"path"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// enterFormat3 runs the scripts whose names start with this step's number, in order of name, and converts what SQL cannot.
func enterFormat3(tx *db.Tx) (float64, error) {
	paths, err := fs.Glob(scriptFiles, "scripts/00007_*.sql")
	if err != nil {
		return 0, fmt.Errorf("list the scripts: %w", err)
	}
	for _, scriptPath := range paths {
		if err := runScripts(tx, path.Base(scriptPath)); err != nil {
			return 0, err
		}
	}
	if err := turnPurgesIntoJobs(tx); err != nil {
		return 0, fmt.Errorf("convert the purges: %w", err)
	}
	if err := convertFilters(tx); err != nil {
		return 0, fmt.Errorf("convert the filters: %w", err)
	}
	if err := convertSchemas(tx); err != nil {
		return 0, fmt.Errorf("convert the schemas: %w", err)
	}
	// Format 2 kept letters such as ł, which have no separate accent to remove.
	if err := foldSearchTexts(tx); err != nil {
		return 0, fmt.Errorf("convert the orgs' search texts: %w", err)
	}
	return 1, nil
}

// turnPurgesIntoJobs moves format 2's list of deleted orgs and webhooks to the jobs.
// An org's own purge, whose webhook_ref is 0, must come after those of its webhooks.
func turnPurgesIntoJobs(tx *db.Tx) error {
	var purges []db.Args
	err := tx.Query("SELECT org_id, webhook_ref FROM purges ORDER BY org_id, webhook_ref DESC", nil, func(rows db.Rows) error {
		var orgID, webhookRef int64
		err := rows.Scan(&orgID, &webhookRef)
		purges = append(purges, db.Args{orgID, webhookRef, db.Micros(tx.Now())})
		return err
	})
	if err != nil {
		return err
	}
	ids, err := tx.NextIDs(len(purges))
	if err != nil {
		return err
	}
	for i, id := range ids {
		purges[i] = append(purges[i], id)
	}

	err = tx.ExecEach(`
		INSERT INTO jobs (
			org_id, webhook_ref, created_at, id, action, status,
			only_event_id, patterns, object_type, object_id, channel, since, until, webhook_id, delivery_status,
			matched, counted, done, skipped, at_org_id, through, error, ended_at, actor_type, actor_id, actor_name)
		VALUES ($1, $2, $3, $4, 'purge', 'running', '', '', '', '', '', 0, 0, '', '', 0, FALSE, 0, 0, 0, 0, '', 0, '', '', '')`,
		purges)
	if err != nil {
		return err
	}
	return tx.Script("DROP TABLE purges")
}
