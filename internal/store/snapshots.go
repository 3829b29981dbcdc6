package store

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Snapshots is the table of snapshots.
type Snapshots Scope

// Snapshot is a copy of the webhook and profile settings with which attempts were made. The store treats the text as
// opaque.
type Snapshot struct {
	// ID is derived from the webhook and the text, so every node computes the same id for the same snapshot. It is
	// never 0.
	ID   int64
	Text []byte
}

// NewSnapshot gives a text its id. The snapshot is stored with the first outcome that names it.
func (s *Store) NewSnapshot(webhookRef int64, text []byte) *Snapshot {
	prefix := binary.BigEndian.AppendUint64(nil, uint64(webhookRef))
	return &Snapshot{ID: s.keyedID(append(prefix, text...)), Text: text}
}

type snapshotRow struct {
	webhookRef int64
	id         int64
	sealed     []byte
}

var snapshotsTable = db.NewTable("snapshots", func(s *snapshotRow) []db.Column {
	return []db.Column{
		db.Key("webhook_ref", &s.webhookRef),
		db.Key("id", &s.id),
		db.Mutable("sealed", &s.sealed),
	}
})

func (s *snapshotRow) sealContext() string  { return fmt.Sprintf("snapshot %d %d", s.webhookRef, s.id) }
func (s *snapshotRow) sealedBytes() *[]byte { return &s.sealed }

// Replace stores a snapshot and makes it the queue's current one. The caller must save the queue. replacedAt must be
// no earlier than the acceptance time of any event that was sent with the previous snapshot.
func (s Snapshots) Replace(queue *hook.Queue, snapshot *Snapshot, replacedAt time.Time) error {
	err := s.sql.Exec("UPDATE snapshots SET replaced_at = $3 WHERE webhook_ref = $1 AND id = $2",
		queue.WebhookRef, queue.SnapshotID, db.Micros(replacedAt))
	if err != nil {
		return err
	}
	queue.SnapshotID = snapshot.ID
	sealed := s.tx.seal(&snapshotRow{webhookRef: queue.WebhookRef, id: snapshot.ID}, compress(snapshot.Text))
	return s.sql.Exec("INSERT INTO snapshots VALUES ($1, $2, $3, 0, $4) ON CONFLICT (id) DO UPDATE SET replaced_at = 0",
		snapshot.ID, queue.WebhookRef, queue.OrgID, sealed)
}

// Text returns the text of one of a webhook's snapshots.
func (s Snapshots) Text(webhookRef, id int64) ([]byte, error) {
	clauses := "WHERE webhook_ref = $1 AND id = $2 AND " + inScope("$3", "org_id")
	row, err := snapshotsTable.Get(s.sql, "snapshot", clauses, webhookRef, id, s.orgID)
	if err != nil {
		return nil, err
	}
	stored, err := s.tx.unseal(row)
	if err != nil {
		return nil, err
	}
	return decompress(stored)
}

// Expired finds a batch of the snapshots that were replaced before a time, and whose events are all gone.
func (s Snapshots) Expired(horizon time.Time) (Expired, error) {
	query := `
		SELECT webhook_ref, id, replaced_at FROM snapshots
		WHERE replaced_at > 0 AND replaced_at < $1 AND ` + inScope("$3", "org_id") + `
			AND NOT EXISTS (SELECT 1 FROM events_in_feed WHERE org_id = snapshots.org_id AND accepted_at <= replaced_at)
		LIMIT $2`
	// The deletion checks the time again, because the webhook may go back to this snapshot meanwhile.
	expired := Expired{
		statements: []string{"DELETE FROM snapshots WHERE webhook_ref = $1 AND id = $2 AND replaced_at = $3"},
	}
	err := s.sql.Query(query, db.Args{db.Micros(horizon), BatchRows, s.orgID}, func(rows db.Rows) error {
		var webhookRef, id, replacedAt int64
		err := rows.Scan(&webhookRef, &id, &replacedAt)
		expired.inputs = append(expired.inputs, db.Args{webhookRef, id, replacedAt})
		return err
	})
	expired.IsFull = len(expired.inputs) == BatchRows
	return expired, err
}
