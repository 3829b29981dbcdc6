package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

type webhookRow struct {
	hook.Webhook
	sealed []byte
}

var webhooks = newTable("webhooks", func(w *webhookRow) []column {
	return []column{
		{key, "ref", &w.Ref},
		{fixed, "org_id", &w.OrgID},
		{fixed, "id", &w.ID},
		{mutable, "description", &w.Description},
		{mutable, "payload", &w.Payload},
		{mutable, "profile", &w.Profile},
		{mutable, "ordering", &w.Ordering},
		{mutable, "max_in_flight", &w.MaxInFlight},
		{mutable, "max_requests_per_second", &w.MaxRequestsPerSecond},
		{fixed, "created_at", asTime(&w.CreatedAt)},
		{mutable, "updated_at", asTime(&w.UpdatedAt)},
		{mutable, "sealed", &w.sealed},
		{mutable, "patterns", asLines(&w.Patterns)},
		{mutable, "filter", &w.Filter},
		{mutable, "api_version", &w.APIVersion},
		{mutable, "uid", &w.UID},
		{mutable, "metadata", asJSONMap(&w.Metadata)},
		{mutable, "channels", asLines(&w.Channels)},
	}
})

// confidential is the sealed part of a webhook. The URL is in it whole, since a
// token is as likely to be in its path or query as in its userinfo.
type confidential struct {
	URL     string       `json:"url"`
	Secrets hook.Secrets `json:"secrets"`
	hook.Credentials
	// Transform may hold a token too.
	Transform hook.Transform `json:"transform,omitzero"`
	Batch     hook.Batch     `json:"batch,omitzero"`
	hook.Overrides
	Destination    hook.Destination `json:"destination,omitzero"`
	BatchesAsLines bool             `json:"batches_as_lines,omitempty"`
}

func (w *webhookRow) place() string { return fmt.Sprintf("webhook %d %s", w.OrgID, w.ID) }

func (tx *Tx) sealWebhook(webhook *hook.Webhook) (*webhookRow, error) {
	// A process that began before the key was rotated must not seal under the old one.
	if err := cmp.Or(tx.checkMasterKey(), tx.checkUID(webhook)); err != nil {
		return nil, err
	}
	plain, err := json.Marshal(confidential{
		URL: webhook.URL, Secrets: webhook.Secrets.ValidAt(tx.now), Credentials: webhook.Credentials,
		Transform: webhook.Transform, Batch: webhook.Batch, Overrides: webhook.Overrides, Destination: webhook.Destination, BatchesAsLines: webhook.BatchesAsLines,
	})
	row := &webhookRow{Webhook: *webhook}
	row.sealed = tx.masterKey.Seal(plain, row.place())
	return row, err
}

func (tx *Tx) openWebhook(row *webhookRow) (*hook.Webhook, error) {
	var opened confidential
	plain, err := tx.masterKey.Open(row.sealed, row.place())
	if err == nil {
		err = json.Unmarshal(plain, &opened)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", row.place(), err)
	}
	row.URL, row.Secrets, row.Credentials = opened.URL, opened.Secrets, opened.Credentials
	row.Transform, row.Batch, row.Overrides = opened.Transform, opened.Batch, opened.Overrides
	row.Destination, row.BatchesAsLines = opened.Destination, opened.BatchesAsLines
	return &row.Webhook, nil
}

var selectWebhooks = "SELECT " + webhooks.list + ", " + queues.list + ", " + oldestPendingAt("webhooks.ref") + ", " + isHeld("webhooks.org_id") + ", " + isTroubled + `,
	(SELECT allow_networks FROM orgs WHERE orgs.id = webhooks.org_id), (SELECT external_id FROM orgs WHERE orgs.id = webhooks.org_id)
	FROM webhooks JOIN queues ON queues.webhook_ref = webhooks.ref `

func (tx *Tx) findWebhooks(clauses string, input ...any) ([]*hook.Webhook, error) {
	var stored []*webhookRow
	err := tx.query(selectWebhooks+clauses, input, func(rows cursor) error {
		row := new(webhookRow)
		stored = append(stored, row)
		fields := append(webhooks.fields(row), queues.fields(&row.Queue)...)
		return rows.Scan(append(fields, asTime(&row.OldestPendingAt), &row.Held, &row.HasStuckDeliveries, asLines(&row.AllowNetworks), &row.OrgExternalID)...)
	})
	found := make([]*hook.Webhook, len(stored))
	for i := 0; err == nil && i < len(stored); i++ {
		found[i], err = tx.openWebhook(stored[i])
	}
	return found, err
}

// Webhook returns one of an org's webhooks.
func (tx *Tx) Webhook(orgID int64, id string) (*hook.Webhook, error) {
	found, err := tx.findWebhooks("WHERE webhooks.org_id = $1 AND webhooks.id = $2", orgID, id)
	return first("webhook", found, err)
}

// WebhookNamed is [Tx.Webhook] for an id or else a uid.
func (tx *Tx) WebhookNamed(orgID int64, name string) (*hook.Webhook, error) {
	found, err := tx.findWebhooks("WHERE webhooks.org_id = $1 AND webhooks.id = $2", orgID, name)
	if err == nil && len(found) == 0 {
		found, err = tx.findWebhooks("WHERE webhooks.org_id = $1 AND uid = $2 AND uid <> ''", orgID, name)
	}
	return first("webhook", found, err)
}

func (tx *Tx) checkUID(webhook *hook.Webhook) error {
	var taken bool
	err := tx.query("SELECT EXISTS (SELECT 1 FROM webhooks WHERE org_id = $1 AND uid = $2 AND uid <> '' AND ref <> $3)", args{webhook.OrgID, webhook.UID, webhook.Ref}, into(&taken))
	if taken {
		return hook.Errorf(hook.CodeAlreadyExists, "another webhook of the org has this uid").WithField("uid")
	}
	return err
}

func (tx *Tx) webhookAt(ref int64) (*hook.Webhook, error) {
	found, err := tx.findWebhooks("WHERE webhooks.ref = $1", ref)
	return first("webhook", found, err)
}

// Webhooks lists webhooks, oldest first.
func (tx *Tx) Webhooks(filter hook.WebhookFilter, afterRef int64, limit int) (hook.Page[hook.Webhook], error) {
	clauses, input := "WHERE webhooks.ref > $1 AND $2 IN ('', queues.status)", args{afterRef, string(filter.Status), limit + 1}
	if filter.OrgID != NoOrg {
		clauses, input = clauses+" AND webhooks.org_id = $4", append(input, filter.OrgID)
	}
	if filter.Failing != nil {
		clauses += map[bool]string{true: " AND queues.failing_since > 0", false: " AND queues.failing_since = 0"}[*filter.Failing]
	}
	if filter.Unhealthy {
		clauses += " AND (queues.failing_since > 0 OR " + isTroubled + ")"
	}
	found, err := tx.findWebhooks(clauses+" ORDER BY webhooks.ref LIMIT $3", input...)
	return pageOf(found, limit), err
}

// ProfilesInUse names the profiles that some webhook has.
func (tx *Tx) ProfilesInUse() (names []string, err error) {
	err = tx.query("SELECT DISTINCT profile FROM webhooks ORDER BY profile", nil, onto(&names))
	return names, err
}

// CreateWebhook stores a webhook and its queue, within the limit for its org.
func (tx *Tx) CreateWebhook(webhook *hook.Webhook) error {
	var count int
	if err := tx.query("SELECT COUNT(*) FROM webhooks WHERE org_id = $1", args{webhook.OrgID}, into(&count)); err != nil {
		return err
	}
	if count >= hook.MaxWebhooksPerOrg {
		return hook.Errorf(hook.CodeLimitExceeded, "the org has %d webhooks already, which is the limit; delete one first", count)
	}
	refs, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	webhook.Ref, webhook.CreatedAt, webhook.UpdatedAt = refs[0], tx.now, tx.now
	webhook.Queue.WebhookRef, webhook.Queue.OrgID = webhook.Ref, webhook.OrgID
	row, err := tx.sealWebhook(webhook)
	if err != nil {
		return err
	}
	if err := webhooks.insert(tx, row); err != nil {
		return err
	}
	if err := queues.insert(tx, &webhook.Queue); err != nil {
		return err
	}
	return tx.touchSubscriptions(webhook.OrgID)
}

// SaveWebhook stores changes to a webhook and its queue.
func (tx *Tx) SaveWebhook(webhook *hook.Webhook) error {
	webhook.UpdatedAt = hook.Latest(tx.now, webhook.UpdatedAt.Add(time.Microsecond)) // which tells its versions apart
	row, err := tx.sealWebhook(webhook)
	if err != nil {
		return err
	}
	if err := webhooks.update(tx, row); err != nil {
		return err
	}
	if err := tx.saveQueue(&webhook.Queue); err != nil {
		return err
	}
	return tx.touchSubscriptions(webhook.OrgID)
}

// DeleteWebhook makes a webhook vanish, and leaves its deliveries to [Store.Purge].
func (tx *Tx) DeleteWebhook(orgID, ref int64) error {
	for _, statement := range []string{
		"DELETE FROM webhooks WHERE org_id = $1 AND ref = $2",
		"DELETE FROM queues WHERE org_id = $1 AND webhook_ref = $2",
		"DELETE FROM rollups WHERE org_id = $1 AND webhook_ref = $2",
		"INSERT INTO purges VALUES ($1, $2)",
	} {
		if err := tx.exec(statement, orgID, ref); err != nil {
			return err
		}
	}
	tx.commit.Queues = append(tx.commit.Queues, QueueChange{WebhookRef: ref, OrgID: orgID, Revision: math.MaxInt64})
	return tx.touchSubscriptions(orgID)
}
