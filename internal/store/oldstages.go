package store

import (
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
)

// secretStages is how many of the first stages have rows that the master key itself has sealed.
const secretStages = 4

// oldStages are part of the stored format, because the progress is stored as a place in this list.
var oldStages = []*oldStage{
	{about: "webhooks", table: "webhooks", key: "ref", owner: "org_id", size: "length(sealed)", convert: resealer(webhooksTable)},
	{about: "snapshots", table: "snapshots", key: "id", owner: "org_id", size: "length(sealed)", convert: resealer(snapshotsTable)},
	{about: "the audit log", table: "audit", key: "id", owner: "org_id", size: sizeOf("changes"), convert: resealer(auditTable)},
	{
		about: "idempotent responses", table: "idempotent_answers", key: "created_at",
		owner: "org_id", size: "length(sealed)", convert: resealer(responsesTable),
	},

	{about: "webhooks' last errors", table: "queues", key: "webhook_ref", owner: "org_id", size: "0", convert: encryptOldQueues},
	{about: "alerts", table: "alerts", key: "id", owner: "org_id", size: "0", convert: encryptOldAlerts},
	{about: "broadcasts", table: "broadcasts", key: "job_id", owner: "0", size: "length(event)", convert: encryptOldBroadcasts},
	{about: "postponed messages", table: "postponed_messages", key: "id", owner: "org_id", size: messageBytes, convert: encryptOldPostponed},
	{about: "rejected messages", table: "rejected_messages", key: "id", owner: "org_id", size: messageBytes, convert: encryptOldRejected},
	{about: "events", table: "events", key: "ref", owner: "org_id", size: "length(stored_data)", convert: encryptOldEvents},
	{
		about: "first responses", table: "deliveries", key: "event_ref",
		owner: "org_id", size: sizeOf("first_response_body"), convert: encryptOldFirstSuccesses,
	},
	{about: "attempts", table: "attempts", key: "delivery_id", owner: "org_id", size: sizeOf("response_body"), convert: encryptOldAttempts},

	{about: "unused space in the file"},
}

func sizeOf(column string) string { return "COALESCE(length(" + column + "), 0)" }

// unsealOld opens a secret that an earlier release sealed with the master key itself.
func (tx *Tx) unsealOld(row sealedRow) ([]byte, error) {
	for _, master := range tx.store.keys.masters {
		if plain, err := master.Open(*row.sealedBytes(), row.sealContext()); err == nil {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", row.sealContext(), seal.ErrWrongKey)
}

// resealer returns the conversion for a table of secrets.
func resealer[Row any, Sealed interface {
	*Row
	sealedRow
}](table *db.Table[Row]) func(*Tx, string, db.Args) error {
	return func(tx *Tx, clauses string, input db.Args) error {
		rows, err := table.Find(tx.sql, clauses, input...)
		if err != nil {
			return err
		}

		var changed []*Row
		for _, row := range rows {
			stored := Sealed(row).sealedBytes()
			if stored == nil || seal.IsSealed(*stored) {
				continue
			}
			// A row that was already damaged stays as it is. It must not keep the others from being encrypted.
			if plain, err := tx.unsealOld(Sealed(row)); err == nil {
				*stored = tx.seal(Sealed(row), plain)
				changed = append(changed, row)
			}
		}
		return table.Update(tx.sql, changed...)
	}
}

func encryptOldQueues(tx *Tx, clauses string, input db.Args) error {
	queues, err := queuesTable.Find(tx.sql, clauses+" AND last_error <> ''", input...)
	if err != nil {
		return err
	}
	return tx.All().Queues().SaveQuietly(queues)
}

func encryptOldAlerts(tx *Tx, clauses string, input db.Args) error {
	alerts, err := alertsTable.Find(tx.sql, clauses+" AND last_error <> ''", input...)
	if err != nil {
		return err
	}
	return tx.All().Alerts().Save(alerts...)
}

func encryptOldBroadcasts(tx *Tx, clauses string, input db.Args) error {
	changes, err := encryptedValues(tx, broadcastEvent, "SELECT job_id, 0, event FROM broadcasts "+clauses, input)
	if err != nil {
		return err
	}
	return tx.sql.ExecEach("UPDATE broadcasts SET event = $2 WHERE job_id = $1", changes)
}

var updateEventData = db.Bulk{
	SQLite: "UPDATE events SET stored_data = $2 WHERE ref = $1",
	Postgres: `UPDATE events SET stored_data = given.data
		FROM unnest($1::bigint[], $2::bytea[]) AS given (ref, data) WHERE events.ref = given.ref`,
}

func encryptOldEvents(tx *Tx, clauses string, input db.Args) error {
	changes, err := encryptedValues(tx, eventData, "SELECT ref, org_id, stored_data FROM events "+clauses+" AND NOT erased", input)
	if err != nil {
		return err
	}
	return tx.sql.Bulk(updateEventData, changes, nil)
}

// encryptedValues runs a query for a row's key, its org and a value. It returns the keys of the values
// that are not encrypted, each with the value's ciphertext.
func encryptedValues(tx *Tx, kind placeKind, query string, input db.Args) ([]db.Args, error) {
	type oldValue struct {
		at    place
		plain []byte
	}
	var values []oldValue
	err := tx.sql.Query(query, input, func(rows db.Rows) error {
		value := oldValue{at: place{kind: kind}}
		err := rows.Scan(&value.at.row, &value.at.orgID, &value.plain)
		if !seal.IsSealed(value.plain) {
			values = append(values, value)
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	changes := make([]db.Args, len(values))
	for i, value := range values {
		sealed, err := tx.encrypt(value.at, value.plain)
		if err != nil {
			return nil, err
		}
		changes[i] = db.Args{value.at.row, sealed}
	}
	return changes, nil
}

func encryptOldPostponed(tx *Tx, clauses string, input db.Args) error {
	changes, err := encryptedMessages(tx, "SELECT id, org_id, '', headers, body FROM postponed_messages "+clauses, input)
	if err != nil {
		return err
	}
	return tx.sql.ExecEach("UPDATE postponed_messages SET headers = $2, body = $3 WHERE id = $1", changes)
}

func encryptOldRejected(tx *Tx, clauses string, input db.Args) error {
	changes, err := encryptedMessages(tx, "SELECT id, org_id, reason, headers, body FROM rejected_messages "+clauses, input)
	if err != nil {
		return err
	}
	return tx.sql.ExecEach("UPDATE rejected_messages SET headers = $2, body = $3, reason = '' WHERE id = $1", changes)
}

func encryptedMessages(tx *Tx, query string, input db.Args) ([]db.Args, error) {
	var messages []*hook.RejectedMessage
	err := tx.sql.Query(query, input, func(rows db.Rows) error {
		old := new(hook.RejectedMessage)
		var headers []byte
		if err := rows.Scan(&old.ID, &old.OrgID, &old.Reason, &headers, &old.Message.Body); err != nil {
			return err
		}
		if seal.IsSealed(headers) {
			return nil
		}
		messages = append(messages, old)
		return db.JSONMap(&old.Message.Header).Scan(headers)
	})
	if err != nil {
		return nil, err
	}

	changes := make([]db.Args, len(messages))
	for i, old := range messages {
		stored, err := tx.encryptContent(old.OrgID, old.ID, &old.Message, old.Reason)
		if err != nil {
			return nil, err
		}
		changes[i] = db.Args{old.ID, stored.summary, stored.body}
	}
	return changes, nil
}

var updateFirstResponses = db.Bulk{
	SQLite: "UPDATE deliveries SET first_response_body = $3, first_exchange = $4 WHERE webhook_ref = $1 AND id = $2",
	Postgres: `UPDATE deliveries SET first_response_body = given.response, first_exchange = given.exchange
		FROM unnest($1::bigint[], $2::bigint[], $3::bytea[], $4::bytea[]) AS given (webhook_ref, id, response, exchange)
		WHERE deliveries.webhook_ref = given.webhook_ref AND deliveries.id = given.id`,
}

func encryptOldFirstSuccesses(tx *Tx, clauses string, input db.Args) error {
	query := `SELECT org_id, webhook_ref, id, 1, first_started_at, first_status_code, '', first_response_body, first_exchange
		FROM deliveries ` + clauses + " AND first_status_code > 0"
	records, err := encryptedAttempts(tx, query, input)
	if err != nil {
		return err
	}
	changes := make([]db.Args, len(records))
	for i, r := range records {
		changes[i] = db.Args{r.Delivery.WebhookRef, r.Delivery.ID, r.output.response, exchangeField{&r.Attempt}.encode()}
	}
	return tx.sql.Bulk(updateFirstResponses, changes, nil)
}

func encryptOldAttempts(tx *Tx, clauses string, input db.Args) error {
	query := "SELECT org_id, 0, delivery_id, number, started_at, status_code, error, response_body, exchange FROM attempts " + clauses
	records, err := encryptedAttempts(tx, query, input)
	if err != nil {
		return err
	}
	changes := make([]db.Args, len(records))
	for i, r := range records {
		changes[i] = db.Args{r.Delivery.ID, r.Number, r.output.failure, r.output.response, exchangeField{&r.Attempt}.encode()}
	}
	const update = "UPDATE attempts SET error = $3, response_body = $4, exchange = $5 WHERE delivery_id = $1 AND number = $2"
	return tx.sql.ExecEach(update, changes)
}

// encryptedAttempts returns the attempts that have a response or an error, each with its output encrypted.
// An old row has its headers in its exchange, which is written again without them. A row
// that is encrypted already is encrypted again, because an old body may look like a ciphertext.
func encryptedAttempts(tx *Tx, query string, input db.Args) ([]*AttemptRecord, error) {
	var read []*AttemptRecord
	err := tx.sql.Query(query, input, func(rows db.Rows) error {
		r := new(AttemptRecord)
		read = append(read, r)
		return rows.Scan(&r.Delivery.OrgID, &r.Delivery.WebhookRef, &r.Delivery.ID, &r.Number,
			db.Time(&r.StartedAt), &r.StatusCode, &r.output.failure, &r.output.response, exchangeField{&r.Attempt})
	})
	if err != nil {
		return nil, err
	}

	var records []*AttemptRecord
	for _, r := range read {
		if err := r.decrypt(tx); err != nil {
			return nil, err
		}
		if err := r.encrypt(tx); err != nil {
			return nil, err
		}
		if r.output.response != nil || r.output.failure != "" {
			records = append(records, r)
		}
	}
	return records, nil
}
