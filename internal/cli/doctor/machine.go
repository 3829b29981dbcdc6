package doctor

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
)

const (
	maxClockDifference = time.Second
	// maxEventLead is how far in the future the newest event may seem to be.
	maxEventLead = time.Minute
)

func (f *facts) checkClock() Finding {
	const clock = check("clock")
	const remedy = "Run a time service, such as chrony, on every node and on the database. " +
		"Receivers reject signatures that are five minutes off."

	database := f.Database
	if database != nil && database.Postgres != nil {
		difference := database.Postgres.ClockLead.Abs()
		if difference > maxClockDifference {
			return clock.warning("It is at least %s apart from the database's.", difference.Truncate(time.Second)).
				withRemedy(remedy)
		}
	}

	switch {
	case database != nil && database.Newest.Sub(f.now) > maxEventLead:
		acceptedAt := database.Newest.UTC().Format(time.RFC3339)
		return clock.warning("The newest event was accepted at %s, which by this clock is in the future.", acceptedAt).
			withRemedy(remedy)
	case f.isClockSynced == nil:
		return clock.unknown("The system does not say whether a time service keeps it right.").withRemedy(remedy)
	case !*f.isClockSynced:
		return clock.warning("The kernel says that no time service keeps it right.").withRemedy(remedy)
	default:
		return clock.fine("A time service keeps it right.")
	}
}

func (f *facts) checkOpenFiles() Finding {
	const openFiles = check("open files")
	if f.OpenFiles < server.AdvisedOpenFiles {
		return openFiles.warning("The limit is %d, so fewer requests are served and sent at once.", f.OpenFiles).
			withRemedy("Raise it to %d or more, with ulimit -n or LimitNOFILE.", server.AdvisedOpenFiles)
	}
	return openFiles.fine("The limit is %d.", f.OpenFiles)
}
