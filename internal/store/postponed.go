package store

import (
	"cmp"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var postponedMessages = newTable("postponed_messages", func(p *hook.PostponedMessage) []column {
	return []column{
		{key, "id", &p.ID},
		{fixed, "source", &p.Source},
		{fixed, "message_id", &p.Message.ID},
		{fixed, "org_id", &p.OrgID},
		{fixed, "default_org", &p.Message.DefaultOrg},
		{fixed, "postponed_at", asTime(&p.PostponedAt)},
		{fixed, "headers", asJSONMap(&p.Message.Header)},
		{fixed, "body", &p.Message.Body},
		{fixed, "event_id", &p.EventID},
	}
})

// messageBytes is the size of a postponed or a rejected message.
const messageBytes = "COALESCE(length(body), 0) + COALESCE(length(headers), 0)"

// Postpone puts some messages behind the others of their orgs. It needs the lock of [NoOrg].
func (tx *Tx) Postpone(messages []*hook.PostponedMessage) error {
	ids, err := tx.nextIDs(len(messages))
	if err != nil {
		return err
	}
	for i, message := range messages {
		message.ID, message.PostponedAt = ids[i], tx.now
	}
	return postponedMessages.insert(tx, messages...)
}

// OrgsBehind returns those of some orgs that have postponed messages.
func (tx *Tx) OrgsBehind(orgIDs []int64) (behind []int64, _ error) {
	var hasAny bool
	if err := tx.query("SELECT EXISTS (SELECT 1 FROM postponed_messages)", nil, into(&hasAny)); err != nil || !hasAny {
		return nil, err
	}
	err := tx.queryEach("SELECT org_id FROM (SELECT MIN(org_id) AS org_id FROM postponed_messages WHERE org_id >= $1) next WHERE org_id = $1", each(distinct(orgIDs)), onto(&behind))
	return behind, err
}

// NextPostponed returns the first few messages of each of the next few orgs, and none past the last.
// It passes over the orgs whose messages an erase job has yet to cover.
func (tx *Tx) NextPostponed(afterOrgID int64) (next []*hook.PostponedMessage, _ error) {
	const mostOrgs, mostOfOne, bytesOfOne, bytesOfAll = 8, 250, 512 << 10, 2 << 20
	beingErased, err := tx.OrgsBeingErased()
	if err != nil || beingErased.Has(NoOrg) {
		return nil, err
	}
	for orgs, total := 0, 0; orgs < mostOrgs && total < bytesOfAll; {
		var orgID int64
		var ids []int64
		size := 0
		// With org_id = $1, PostgreSQL could walk all orgs' messages in the order of their ids.
		err := tx.query("SELECT org_id, id, "+messageBytes+" FROM postponed_messages WHERE org_id > $1 ORDER BY org_id, id LIMIT $2", args{afterOrgID, mostOfOne},
			func(rows cursor) error {
				var owner, id int64
				var bytes int
				err := rows.Scan(&owner, &id, &bytes)
				if orgID = cmp.Or(orgID, owner); owner == orgID && size < bytesOfOne {
					ids, size = append(ids, id), size+bytes
				}
				return err
			})
		if err != nil || orgID == 0 {
			return next, err
		}
		afterOrgID = orgID
		if beingErased.Has(orgID) {
			continue
		}
		among, input := tx.among("id", "$1", ids)
		found, err := postponedMessages.find(tx, "WHERE "+among+" ORDER BY id", input)
		if err != nil {
			return nil, err
		}
		next = append(next, found...)
		total += size
		orgs++
	}
	return next, nil
}

// SettlePostponed removes some messages, and returns the ids, in order, of those that another node had not removed first.
func (tx *Tx) SettlePostponed(ids []int64) (removed []int64, _ error) {
	err := tx.queryEach("DELETE FROM postponed_messages WHERE id = $1 RETURNING id", each(ids), onto(&removed))
	slices.Sort(removed)
	return removed, err
}
