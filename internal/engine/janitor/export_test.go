package janitor

import (
	"context"
	"time"
)

// PruneBatch deletes one batch of the events from before a time, and reports whether more may be left.
func (j *Janitor) PruneBatch(ctx context.Context, horizon time.Time) (bool, error) {
	return j.prune(ctx, horizon.Add(j.Retention))
}

// ExpireAt deletes and erases all that has expired at the given time, which stands for the clock.
func (j *Janitor) ExpireAt(ctx context.Context, now time.Time) error {
	if err := j.readShortestOwnRetention(ctx); err != nil {
		return err
	}
	for _, next := range j.expiryChores(now) {
		for hasMore := true; hasMore; {
			var err error
			hasMore, err = next(ctx)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// WalkedOrgs counts the orgs whose events the janitor reads between two listings.
func (j *Janitor) WalkedOrgs() int { return len(j.walks.byOrg) }
