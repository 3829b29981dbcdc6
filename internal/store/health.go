package store

import (
	"fmt"
	"math"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Health reads one row for each webhook, and none of the log.
func (tx *Tx) Health() (*hook.SystemHealth, error) {
	health := &hook.SystemHealth{Webhooks: map[hook.Status]int64{}, Pending: map[hook.Status]int64{}}
	err := tx.query("SELECT status, COUNT(*), CAST(SUM(pending) AS BIGINT), COUNT(*) FILTER (WHERE failing_since > 0) FROM queues GROUP BY status", nil,
		func(rows cursor) error {
			var status hook.Status
			var webhooks, pending, failing int64
			err := rows.Scan(&status, &webhooks, &pending, &failing)
			health.Webhooks[status], health.Pending[status] = webhooks, pending
			health.Failing += failing
			return err
		})
	if err != nil {
		return nil, err
	}
	err = tx.query(`
		SELECT MIN(since), (SELECT postponed_at FROM postponed_messages WHERE id = (SELECT MIN(id) FROM postponed_messages)),
			(SELECT COUNT(*) FROM notices), (SELECT COUNT(*) FROM jobs WHERE ended_at = 0) FROM (
			SELECT (SELECT CASE WHEN next_attempt_at > 1 THEN next_attempt_at ELSE changed_at END FROM deliveries
				WHERE webhook_ref = queues.webhook_ref AND id = `+soonestHead("queues.webhook_ref")+`) AS since
			FROM queues WHERE due_at > 0 AND due_at <= $1 AND held_until <= $1 AND NOT `+isHeld("queues.org_id")+`) heads
		WHERE since <= $1`, args{micros(tx.now)}, into(asTime(&health.OldestDueAt), asTime(&health.OldestPostponedAt), &health.Notices, &health.RunningJobs))
	if err == nil {
		health.HeldOrgs, err = tx.HeldOrgs()
	}
	return health, err
}

// isTroubled is the condition that a row of queues has an exhausted delivery, or a lane that waits for a retry.
// The head of a single lane has no mark, so the oldest pending delivery is looked at too.
const isTroubled = `(EXISTS (SELECT 1 FROM deliveries WHERE webhook_ref = queues.webhook_ref AND status = 'exhausted' AND ` + isUnsettled + `)
	OR queues.pending > 0 AND EXISTS (SELECT 1 FROM deliveries WHERE webhook_ref = queues.webhook_ref AND leads_lane AND next_attempt_at > 1)
	OR queues.pending > 0 AND COALESCE((SELECT step FROM deliveries WHERE webhook_ref = queues.webhook_ref AND ` + pendingInOrder + ` LIMIT 1), 0) > 0)`

// Debts reads one row for each webhook, and the head of each that has a backlog.
func (tx *Tx) Debts(query hook.BacklogQuery) (hook.Page[hook.BacklogEntry], error) {
	owing := `
		SELECT queues.org_id, webhook_ref, queues.status, pending, CASE WHEN failing_since > 0 THEN 1 ELSE 0 END AS failing, ` + oldestPendingAt("queues.webhook_ref") + ` AS oldest
		FROM queues WHERE (pending > 0 OR failing_since > 0) AND CAST($1 AS BIGINT) IN (0, queues.org_id)`
	if !query.ByWebhook {
		owing = `SELECT org_id, 0 AS webhook_ref, '' AS status, CAST(SUM(pending) AS BIGINT) AS pending, SUM(failing) AS failing, MIN(oldest) AS oldest
			FROM (` + owing + ") each_webhook GROUP BY org_id"
	}
	// The rank is never negative, and rises along the list. What has nothing pending comes last.
	rank := fmt.Sprintf("%d - pending", int64(math.MaxInt64))
	if query.OldestFirst {
		rank = fmt.Sprintf("COALESCE(oldest, %d)", int64(math.MaxInt64))
	}
	const order = " ORDER BY list_rank, org_id, webhook_ref"
	statement := `
		SELECT org_id, (SELECT name FROM orgs WHERE id = page.org_id), COALESCE((SELECT id FROM webhooks WHERE ref = webhook_ref), ''),
			status, pending, oldest, failing, ` + isHeld("page.org_id") + `, list_rank, webhook_ref
		FROM (
			SELECT * FROM (SELECT owing.*, ` + rank + ` AS list_rank FROM (` + owing + `) owing) ranked
			WHERE (list_rank, org_id, webhook_ref) > ($3, $4, CAST($5 AS BIGINT))` + order + ` LIMIT $2
		) page` + order
	var found []*hook.BacklogEntry
	input := args{query.OrgID, query.Limit + 1, query.After.Rank, query.After.OrgID, query.After.WebhookRef}
	err := tx.query(statement, input, func(rows cursor) error {
		debt := new(hook.BacklogEntry)
		found = append(found, debt)
		err := rows.Scan(&debt.OrgID, &debt.OrgName, &debt.WebhookID, &debt.Status, &debt.Pending, asTime(&debt.OldestPendingAt),
			&debt.Failing, &debt.Held, &debt.Position.Rank, &debt.Position.WebhookRef)
		debt.Position.OrgID = debt.OrgID
		return err
	})
	return pageOf(found, query.Limit), err
}

// oldestPendingAt returns SQL for when the event of a webhook's oldest pending delivery was accepted.
func oldestPendingAt(webhookRef string) string {
	return `CASE WHEN queues.pending > 0 THEN (SELECT ` + acceptanceTime + ` FROM events WHERE ref = (
		SELECT event_ref FROM deliveries WHERE deliveries.webhook_ref = ` + webhookRef + " AND " + pendingInOrder + " LIMIT 1)) END"
}
