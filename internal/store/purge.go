package store

import (
	"cmp"
	"context"
)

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
	return true, s.sweep(ctx, func(tx *Tx) error {
		counters, err := tx.lockOrgs([]int64{owner})
		if err != nil {
			return err
		}
		var left bool
		tx.erased = true
		switch {
		case webhookRef != 0:
			left, err = tx.purgeWebhook(webhookRef)
		case !counters[owner].isLive(): // else another purge finished first, and the id has a new owner
			left, err = tx.purgeOrg(owner)
		}
		if err != nil || left {
			return err
		}
		return tx.exec("DELETE FROM purges WHERE org_id = $1 AND webhook_ref = $2", owner, webhookRef)
	})
}

func (tx *Tx) purgeWebhook(ref int64) (left bool, _ error) {
	var ids []int64
	room := sweepBytes
	err := tx.query(`
		SELECT id, attempts FROM deliveries WHERE webhook_ref = $1 AND id IN (SELECT id FROM deliveries_in_log WHERE webhook_ref = $1 ORDER BY id LIMIT $2)
		ORDER BY id`, args{ref, sweepSize}, func(rows cursor) error {
		var id int64
		var attempts int
		err := rows.Scan(&id, &attempts)
		if room > 0 {
			ids, room = append(ids, id), room-(1+attempts)*rowBytes
		}
		return err
	})
	if err != nil {
		return false, err
	}
	left, err = tx.deleteSome("snapshots", "webhook_ref = $1", ref)
	condition, listed := tx.among("id", "$2", ids)
	return left || room <= 0 || len(ids) == sweepSize, cmp.Or(err, tx.exec("DELETE FROM deliveries WHERE webhook_ref = $1 AND "+condition, ref, listed), tx.deleteAttempts(ids))
}

func (tx *Tx) purgeOrg(id int64) (left bool, _ error) {
	var refs, answered []int64
	room := sweepBytes
	err := tx.query("SELECT ref, length(stored_data) FROM events WHERE ref IN (SELECT ref FROM events_in_feed WHERE org_id = $1 LIMIT $2)", args{id, sweepSize},
		func(rows cursor) error {
			var ref int64
			var bytes int
			err := rows.Scan(&ref, &bytes)
			if room > 0 {
				refs, room = append(refs, ref), room-bytes-rowBytes
			}
			return err
		})
	err = cmp.Or(err, tx.deleteEvents(refs),
		tx.query("DELETE FROM idempotent_answers WHERE digest IN (SELECT digest FROM idempotent_answers WHERE org_id = $1 LIMIT $2) RETURNING org_id", args{id, sweepSize}, onto(&answered)))
	left = room <= 0 || len(refs) == sweepSize || len(answered) == sweepSize
	// A postponed message may become a rejected one meanwhile, so those go first.
	for _, table := range []string{"audit", "jobs", postponedMessages.name, rejectedMessages.name} {
		more, tableErr := tx.deleteSome(table, "org_id = $1", id)
		left, err = left || more, cmp.Or(err, tableErr)
	}
	return left, err
}
