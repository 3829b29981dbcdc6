package job

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// advancePurge deletes one batch of the remaining rows of a deleted webhook or org. The job was created by that
// deletion. After the last batch, advancePurge deletes the job itself.
func (r *Runner) advancePurge(ctx context.Context, job *hook.Job) error {
	return r.DB.Sweep(ctx, func(tx *store.Tx) error {
		// The org may have been deleted, so take its lock without checking that it exists.
		if err := tx.Locks().Orgs([]int64{job.OrgID}); err != nil {
			return err
		}
		// Check that the job still exists. If another node has finished it, a new org may be using the same id.
		org := tx.For(job.OrgID)
		if _, err := org.Jobs().Get(job.ID); err != nil {
			return err
		}

		hasMore, err := purgeBatch(org, job)
		if err != nil || hasMore {
			return err
		}
		return org.Jobs().Delete(job.ID)
	})
}

func purgeBatch(org store.Scope, job *hook.Job) (bool, error) {
	if job.WebhookRef == 0 {
		return org.PurgeOrg()
	}
	return org.PurgeWebhook(job.WebhookRef)
}
