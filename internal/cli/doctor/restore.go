package doctor

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// checkRestore has a finding only from a restore until the end of the restore's hold.
func (f *facts) checkRestore() []Finding {
	if f.Database == nil || f.Database.BackupAt.IsZero() {
		return nil
	}

	state := "Sending is on hold."
	if f.Database.IsMarkedAsBackup {
		state = "The server will start with sending on hold."
	}
	backupAt := f.Database.BackupAt.UTC().Format(time.RFC3339)
	finding := check("restore").warning("The database was restored from a backup of %s. %s", backupAt, state)
	return []Finding{finding.withRemedy("%s", hook.RestoreAdvice)}
}
