package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

type auditRow struct {
	hook.AuditEntry
	changes []byte
}

var auditEntries = newTable("audit", func(a *auditRow) []column {
	return append([]column{
		{key, "id", &a.ID},
		{fixed, "at", asTime(&a.At)},
		{fixed, "org_id", &a.OrgID},
		{fixed, "action", &a.Action},
		{fixed, "target_type", &a.Target.Type},
		{fixed, "target_id", &a.Target.ID},
		{fixed, "ip", &a.IP},
		{mutable, "changes", &a.changes},
	}, actorColumns(&a.Actor)...)
})

func (a *auditRow) place() string { return fmt.Sprint("audit ", a.ID) }

// isSealed is true of a webhook's changes, since its URL is sealed everywhere.
func (a *auditRow) isSealed() bool { return a.Target.Type == "webhook" && len(a.changes) > 0 }

// Audit adds an entry to the audit log.
func (tx *Tx) Audit(entry hook.AuditEntry) error {
	ids, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	row := &auditRow{AuditEntry: entry}
	if row.ID, row.At = ids[0], tx.now; len(entry.Changes) > 0 {
		row.changes, err = json.Marshal(entry.Changes)
	}
	if row.isSealed() {
		row.changes = tx.masterKey.Seal(row.changes, row.place())
	}
	return cmp.Or(broken(err), auditEntries.insert(tx, row))
}

// AuditLog lists entries, newest first.
func (tx *Tx) AuditLog(query hook.AuditQuery) (page hook.PartialPage[hook.AuditEntry], _ error) {
	const mostExamined = 5000
	times, before := spanOf(query.Period), orEnd(query.Before)
	clauses := "WHERE at > $1 AND at < $2 AND (at, id) < ($3, $4)"
	input := args{times.after, times.before, micros(before.At), before.ID, mostExamined}
	if query.OrgID != NoOrg {
		input = append(input, query.OrgID)
		clauses += fmt.Sprint(" AND org_id = $", len(input))
	}
	if query.TargetID != "" {
		input = append(input, query.TargetID)
		clauses += fmt.Sprint(" AND target_id = $", len(input))
	}
	if query.Action == "" {
		input[4] = query.Limit + 1
	}
	var ids []int64
	examined := 0
	err := tx.query("SELECT at, id, action FROM audit "+clauses+" ORDER BY at DESC, id DESC LIMIT $5", input, func(rows cursor) error {
		var entry hook.AuditEntry
		err := rows.Scan(asTime(&entry.At), &entry.ID, &entry.Action)
		switch examined++; {
		case query.Action != "" && query.Action != entry.Action:
		case len(ids) == query.Limit:
			page.HasMore = true
		default:
			ids = append(ids, entry.ID)
		}
		if !page.HasMore {
			page.Next = hook.Position{At: entry.At, ID: entry.ID}
		}
		return err
	})
	if page.HasMore = page.HasMore || examined == mostExamined; err != nil {
		return page, err
	}
	found, err := auditEntries.findEach(tx, "WHERE id = $1", each(ids))
	for i := 0; err == nil && i < len(found); i++ {
		page.Items, err = append(page.Items, &found[i].AuditEntry), tx.openChanges(found[i])
	}
	return page, err
}

func (tx *Tx) openChanges(row *auditRow) (err error) {
	if row.isSealed() {
		row.changes, err = tx.masterKey.Open(row.changes, row.place())
	}
	if err != nil || len(row.changes) == 0 {
		return err
	}
	return json.Unmarshal(row.changes, &row.Changes)
}

// ForgetAudit deletes one batch of the entries from before horizon, and reports whether more may be left.
func (s *Store) ForgetAudit(ctx context.Context, horizon time.Time) (bool, error) {
	return s.forget(ctx, "audit", "at < $1", horizon)
}
