package store

import (
	"cmp"
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Resume enables a webhook and makes due the head of each lane, as [Tx.Hurry] does, and those that [Tx.Reinstate] has displaced.
func (tx *Tx) Resume(webhook *hook.Webhook, displaced ...int64) error {
	webhook.Queue.Resume()
	return tx.hurry(webhook, hook.Period{}, displaced)
}

// Hurry makes due now the retries that a webhook's events of a period wait for. An unordered webhook may have
// millions, so those past the first few are left to transactions that follow this one before [Store.Update] returns.
func (tx *Tx) Hurry(webhook *hook.Webhook, period hook.Period) error {
	return tx.hurry(webhook, period, nil)
}

func (tx *Tx) hurry(webhook *hook.Webhook, period hook.Period, displaced []int64) error {
	h := &hurry{webhookRef: webhook.Ref, positions: spanOf(period), began: tx.now, pastDueAt: micros(hook.AtOnce), pastID: math.MaxInt64, displaced: displaced}
	var oldest []int64 // which leads a strict webhook without being marked
	err := tx.query("SELECT id FROM deliveries WHERE webhook_ref = $1 AND id = "+oldestPending("$1"), args{webhook.Ref}, onto(&oldest))
	return cmp.Or(err, h.step(tx, webhook, oldest))
}

// hurry walks the heads of a webhook's lanes in the order in which they are due.
type hurry struct {
	webhookRef        int64
	positions         span
	began             time.Time
	pastDueAt, pastID int64
	// displaced were heads, and so are not found by the walk. They come first.
	displaced []int64
}

// step makes due some deliveries and the next heads. One that has been tried since the walk began keeps its new pause.
func (h *hurry) step(tx *Tx, webhook *hook.Webhook, ids []int64) error {
	taken := min(len(h.displaced), sweepSize-len(ids))
	ids, h.displaced = append(ids, h.displaced[:taken]...), h.displaced[taken:]
	err := tx.query("SELECT next_attempt_at, id FROM deliveries WHERE webhook_ref = $1 AND leads_lane AND (next_attempt_at, id) > ($2, $3) ORDER BY next_attempt_at, id LIMIT $4",
		args{h.webhookRef, h.pastDueAt, h.pastID, sweepSize - len(ids)}, func(rows cursor) error {
			err := rows.Scan(&h.pastDueAt, &h.pastID)
			ids = append(ids, h.pastID)
			return err
		})
	if len(ids) >= sweepSize {
		tx.sequels = append(tx.sequels, h.goOn)
	}
	return cmp.Or(err, tx.execEach(`UPDATE deliveries SET next_attempt_at = $3 WHERE id = $1 AND webhook_ref = $2 AND next_attempt_at > $3 AND (changed_at <= $4 OR changed_at > $5)
		AND EXISTS (SELECT 1 FROM events WHERE ref = event_ref AND `+acceptanceTime+` > $6 AND `+acceptanceTime+` < $7)`,
		each(ids, h.webhookRef, micros(hook.AtOnce), micros(h.began), micros(tx.now), h.positions.after, h.positions.before)), tx.saveQueue(&webhook.Queue))
}

func (h *hurry) goOn(tx *Tx) error {
	webhook, err := tx.webhookAt(h.webhookRef)
	if hook.CodeOf(err) == hook.CodeNotFound { // it has been deleted since the last step
		return nil
	} else if err != nil {
		return err
	}
	return h.step(tx, webhook, nil)
}
