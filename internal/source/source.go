// Package source is what all sources of events share. A source, in a folder of its own, fetches
// messages, has them published, and acknowledges them only then. [Run] keeps it going.
package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// Source is a place that events come from.
type Source interface {
	// Drain connects if need be, and settles some messages. It may wait a few seconds for any to come.
	// After an error it is called again, so it must itself drop a connection that has failed.
	Drain(ctx context.Context) (Tally, error)
	// Probe checks that it can be reached and is there, and takes no message.
	Probe(ctx context.Context) error
	// Close drops the connection, so that whatever is not acknowledged comes again.
	Close()
}

// Tally is what one call of Drain did.
type Tally struct {
	service.Taken
	// Pause is how long to leave the source alone.
	Pause time.Duration
	// Fault says why the source may have messages that cannot be seen. The source counts as down, but is still read.
	Fault error
}

// Run drains a source until ctx ends. The source may come and go.
func Run(ctx context.Context, name string, source Source, metrics *telemetry.Metrics, log *slog.Logger) {
	const firstPause, longestPause, betweenWarnings = 100 * time.Millisecond, 5 * time.Second, 10 * time.Second
	defer source.Close()
	var backoff time.Duration
	var warnedAt, loggedAt time.Time
	var lastError string
	var wasFaulty bool
	for metrics.SourceDrained(name, false, 0, 0, 0); ctx.Err() == nil; {
		tally, err := source.Drain(ctx)
		isUp := err == nil && tally.Fault == nil
		metrics.SourceDrained(name, isUp, tally.Published, tally.Rejected, tally.Postponed)
		if tally.Fault != nil && !wasFaulty {
			log.Error("cannot read all of a source", "source", name, "error", tally.Fault)
		}
		wasFaulty = tally.Fault != nil
		switch {
		case err != nil:
			// The cause can change while a source is down, as when its broker is back and its queue is not.
			hasNewCause := err.Error() != lastError && time.Since(loggedAt) > betweenWarnings
			if (backoff == 0 || hasNewCause) && ctx.Err() == nil {
				log.Error("cannot read a source; will keep trying", "source", name, "error", err)
				lastError = err.Error()
				loggedAt = time.Now()
			}
			backoff = min(max(2*backoff, firstPause), longestPause)
			tally.Pause = backoff
		case backoff > 0:
			backoff = 0
			log.Info("a source is being read again", "source", name)
		}
		if tally.Rejected > 0 && time.Since(warnedAt) > betweenWarnings {
			warnedAt = time.Now()
			log.Warn("set messages aside", "source", name, "reason", tally.Reason)
		}
		select {
		case <-time.After(tally.Pause):
		case <-ctx.Done():
		}
	}
}
