package hook

import "time"

// RestoreReason is the reason of the hold that a restore starts.
const RestoreReason = "The database was restored from a backup."

// RestoreAdvice says what the operator must do before ending the hold that a restore has started.
const RestoreAdvice = "Repeat the erasures, cancels, deletions, key revocations and secret rotations that were made " +
	"since the backup. Then end the hold."

// A restored database cannot know which ids and sequences were issued after its backup. So a restore raises each
// counter to a floor that rises with the clock, faster than any counter can: by one for each microsecond since
// floorEpoch. The floor stays below [MaxSafeInteger] until the year 2305.
//
// The floor is measured from a fixed date, and not from the backup, so that all backups share it. Otherwise a restore
// of last week's backup would jump further than a later restore of yesterday's, which would then repeat its numbers.
var floorEpoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// assumedBackupAge is the age of a backup whose time is ahead of the clock, so that its true age is unknown.
const assumedBackupAge = 24 * time.Hour

// Restore is one restore of the database from a backup.
type Restore struct {
	// BackupAt is when the backup was taken, or a little earlier.
	BackupAt    time.Time
	CompletedAt time.Time
}

// IsClockBehind reports whether the backup seems to have been taken after the restore.
func (r Restore) IsClockBehind() bool { return r.CompletedAt.Before(r.BackupAt) }

// BackupAge returns the time for which the database may have been in use after the backup.
func (r Restore) BackupAge() time.Duration {
	if r.IsClockBehind() {
		return assumedBackupAge
	}
	return r.CompletedAt.Sub(r.BackupAt)
}

// Raise takes a counter's last value in the backup, and returns a value that the counter cannot have reached since.
// A counter that is above the floor, such as an imported sequence, keeps its distance from the floor.
func (r Restore) Raise(last int64) int64 {
	floorAtBackup := r.BackupAt.UnixMicro() - floorEpoch.UnixMicro()
	raised := max(last, floorAtBackup) + r.BackupAge().Microseconds()

	// A counter that is close to the limit keeps half of its room.
	highest := last + max(0, MaxSafeInteger-last)/2
	return min(raised, highest)
}
