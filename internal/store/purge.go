package store

import "context"

// Purge removes one batch of the rows that a deleted webhook or org left behind,
// and reports whether it found any. An orgID of [NoOrg] takes any org's.
func (s *Store) Purge(ctx context.Context, orgID int64) (more bool, err error) {
	var owner, webhookRef int64
	err = s.View(ctx, func(tx *Tx) error {
		// An org's own row, whose webhook_ref is 0, goes after those of its webhooks.
		return tx.query("SELECT org_id, webhook_ref FROM purges WHERE CAST($1 AS BIGINT) IN (0, org_id) ORDER BY org_id, webhook_ref DESC LIMIT 1",
			args{orgID}, into(&owner, &webhookRef))
	})
	if err != nil || owner == NoOrg {
		return false, err
	}
	return true, s.transact(ctx, writing, func(tx *Tx) error {
		counters, err := tx.lockOrgs([]int64{owner})
		if err != nil {
			return err
		}
		var removed int
		tx.erased = true
		switch {
		case webhookRef != 0:
			removed, err = tx.purgeWebhook(webhookRef)
		case !counters[owner].isLive(): // else another purge finished first, and the id has a new owner
			removed, err = tx.purgeOrg(owner)
		}
		if err != nil || removed >= sweepSize {
			return err
		}
		return tx.exec("DELETE FROM purges WHERE org_id = $1 AND webhook_ref = $2", owner, webhookRef)
	})
}

func (tx *Tx) purgeWebhook(ref int64) (int, error) {
	var ids []int64
	err := tx.query(`
		DELETE FROM deliveries WHERE webhook_ref = $1 AND id IN (SELECT id FROM deliveries_in_log WHERE webhook_ref = $1 ORDER BY id LIMIT $2)
		RETURNING id`, args{ref, sweepSize}, onto(&ids))
	if err != nil {
		return 0, err
	}
	return len(ids), tx.deleteAttempts(ids)
}

func (tx *Tx) purgeOrg(id int64) (int, error) {
	var removed []int64
	for _, statement := range []string{
		"DELETE FROM events WHERE ref IN (SELECT ref FROM events_in_feed WHERE org_id = $1 LIMIT $2) RETURNING org_id",
		"DELETE FROM idempotent_answers WHERE digest IN (SELECT digest FROM idempotent_answers WHERE org_id = $1 LIMIT $2) RETURNING org_id",
	} {
		if err := tx.query(statement, args{id, sweepSize}, onto(&removed)); err != nil {
			return 0, err
		}
	}
	return len(removed), nil
}
