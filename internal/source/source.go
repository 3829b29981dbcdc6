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
	Drain(ctx context.Context) (Tally, error)
	// Probe checks that it can be reached and is there, and takes no message.
	Probe(ctx context.Context) error
	// Close drops the connection, so that whatever is not acknowledged comes again. Drain may be called after it.
	Close()
}

// Tally is what one call of Drain did.
type Tally struct {
	service.Taken
	// Pause is how long to leave the source alone.
	Pause time.Duration
}

// Run drains a source until ctx ends. The source may come and go.
func Run(ctx context.Context, name string, source Source, metrics *telemetry.Metrics, log *slog.Logger) {
	const firstPause, longestPause, betweenWarnings = 100 * time.Millisecond, 5 * time.Second, 10 * time.Second
	defer source.Close()
	var backoff time.Duration
	var warnedAt time.Time
	for metrics.SourceDrained(name, false, 0, 0, 0); ctx.Err() == nil; {
		tally, err := source.Drain(ctx)
		switch metrics.SourceDrained(name, err == nil, tally.Published, tally.Rejected, tally.Postponed); {
		case err != nil:
			if backoff == 0 && ctx.Err() == nil {
				log.Error("cannot read a source; will keep trying", "source", name, "error", err)
			}
			source.Close()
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
