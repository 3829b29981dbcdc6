package janitor

import (
	"context"
	"time"
)

// PruneBatch deletes one batch of the events from before a time, and reports whether more may be left.
func (j *Janitor) PruneBatch(ctx context.Context, horizon time.Time) (bool, error) {
	return j.prune(ctx, horizon)
}
