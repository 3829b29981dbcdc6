package hook_test

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func TestARestoreRaisesACounterAboveAllThatWasIssued(t *testing.T) {
	const day, busyDay = 24 * time.Hour, 100_000 * 24 * 60 * 60
	now := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	restore := func(backup, completed time.Duration) hook.Restore {
		return hook.Restore{BackupAt: now.Add(backup), CompletedAt: now.Add(completed)}
	}
	first := restore(-7*day, 0).Raise(10)
	ofRestored := restore(time.Second, 2*time.Second).Raise(first + 5)

	for name, test := range map[string]struct{ got, issued int64 }{
		"after a busy week":                      {first, 10 + 7*busyDay},
		"the same backup again":                  {restore(-7*day, time.Second).Raise(10), first + 100_000},
		"a newer backup after an older one":      {restore(-day, time.Second).Raise(20), first + 100_000},
		"a backup of the restored database":      {ofRestored, first + 200_000},
		"the first backup after both restores":   {restore(-7*day, 3*time.Second).Raise(10), ofRestored + 100_000},
		"an imported sequence above the floor":   {restore(-day, 0).Raise(5e15), 5e15 + busyDay},
		"a clock that is behind the backup":      {restore(0, -50*365*day).Raise(first), first + busyDay},
		"a clock that is centuries ahead":        {restore(0, 290*365*day).Raise(10), 10 + busyDay},
		"an imported sequence next to the limit": {restore(-day, 0).Raise(hook.MaxSafeInteger - 1000), hook.MaxSafeInteger - 600},
	} {
		if test.got <= test.issued || test.got >= hook.MaxSafeInteger {
			t.Errorf("%s: raised to %d, want above %d and below 2^53", name, test.got, test.issued)
		}
	}
}
