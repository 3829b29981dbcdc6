package store

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Cancel takes those of some deliveries that are pending out of their lanes, and marks them as someone's doing. Of one that
// has ended it drops any redelivery that is waiting. It returns how many it changed.
func (tx *Tx) Cancel(queue *hook.Queue, ids []int64) (count int, _ error) {
	condition, list := tx.among("id", "$2", ids)
	// The concatenation keeps a planner to the ids, and out of the index of all that is pending.
	selected := " WHERE webhook_ref = $1 AND " + condition + " AND status || '' = 'pending'"
	lanes := laneSet{}
	err := tx.query("SELECT object_lane, COUNT(*), CAST(SUM(redeliveries) AS BIGINT) FROM deliveries"+selected+" GROUP BY object_lane", args{queue.WebhookRef, list},
		func(rows cursor) error {
			inLane, pending := hook.Delivery{WebhookRef: queue.WebhookRef}, 0
			err := rows.Scan(&inLane.ObjectLane, &pending, &inLane.Redeliveries)
			lanes.add(&inLane)
			count, queue.Redeliveries = count+pending, queue.Redeliveries-inLane.Redeliveries
			return err
		})
	if queue.Pending -= int64(count); err == nil && queue.Redeliveries > 0 {
		asked := " WHERE webhook_ref = $1 AND " + condition + " AND status <> 'pending' AND redeliveries > 0"
		err = cmp.Or(tx.query("SELECT redeliveries FROM deliveries"+asked, args{queue.WebhookRef, list}, func(rows cursor) error {
			var redeliveries int64
			err := rows.Scan(&redeliveries)
			count, queue.Redeliveries = count+1, queue.Redeliveries-redeliveries
			return err
		}), tx.exec("UPDATE deliveries SET redeliveries = 0"+asked, queue.WebhookRef, list))
	}
	if err != nil || count == 0 {
		return 0, err
	}
	return count, cmp.Or(
		tx.exec(`UPDATE deliveries SET status = 'cancelled', dismissed = TRUE, changed_at = $3, next_attempt_at = 0, redeliveries = 0, object_lane = '', leads_lane = FALSE`+selected,
			queue.WebhookRef, list, micros(tx.now)),
		tx.markHeads(lanes, func(int64, int64) {}), tx.saveQueue(queue))
}
