package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Snapshot is a webhook and its profile as some attempts were made with them. The store does not look inside.
type Snapshot struct {
	// ID follows from the webhook and the text, so every node gives the same snapshot the same id. It is never 0.
	ID   int64
	Text []byte
}

// NewSnapshot gives a text its id. It is stored with the first outcome that names it.
func (s *Store) NewSnapshot(webhookRef int64, text []byte) *Snapshot {
	digest := s.masterKey.Digest(append(binary.BigEndian.AppendUint64(nil, uint64(webhookRef)), text...))
	return &Snapshot{ID: int64(binary.BigEndian.Uint64(digest)>>1 | 1), Text: text}
}

type snapshotRow struct {
	webhookRef, id int64
	sealed         []byte
}

var snapshots = newTable("snapshots", func(s *snapshotRow) []column {
	return []column{{key, "webhook_ref", &s.webhookRef}, {key, "id", &s.id}, {mutable, "sealed", &s.sealed}}
})

func (s *snapshotRow) place() string { return fmt.Sprintf("snapshot %d %d", s.webhookRef, s.id) }

// keepSnapshot makes a snapshot its queue's, which costs nothing while the webhook stays as it is.
func (g *group) keepSnapshot(queue *hook.Queue, snapshot *Snapshot) error {
	if snapshot == nil || snapshot.ID == queue.SnapshotID {
		return nil
	}
	row, replaced := &snapshotRow{webhookRef: queue.WebhookRef, id: snapshot.ID}, queue.SnapshotID
	queue.SnapshotID = snapshot.ID
	return cmp.Or(
		g.tx.exec("UPDATE snapshots SET replaced_at = $3 WHERE webhook_ref = $1 AND id = $2",
			queue.WebhookRef, replaced, micros(hook.Latest(g.tx.now, g.counters[queue.OrgID].lastAcceptedAt))),
		g.tx.exec("INSERT INTO snapshots VALUES ($1, $2, $3, 0, $4) ON CONFLICT (id) DO UPDATE SET replaced_at = 0",
			snapshot.ID, queue.WebhookRef, queue.OrgID, g.tx.masterKey.Seal(compress(snapshot.Text), row.place())))
}

// Snapshot returns the text of one of a webhook's snapshots.
func (tx *Tx) Snapshot(webhookRef, id int64) ([]byte, error) {
	row, err := snapshots.get(tx, "snapshot", "WHERE webhook_ref = $1 AND id = $2", webhookRef, id)
	if err != nil {
		return nil, err
	}
	stored, err := tx.masterKey.Open(row.sealed, row.place())
	if err != nil {
		return nil, err
	}
	return decompress(stored)
}

// ForgetSnapshots deletes one batch of the snapshots whose events are all gone, and reports whether more may be left.
func (s *Store) ForgetSnapshots(ctx context.Context, horizon time.Time) (more bool, err error) {
	var unused []args
	err = s.View(ctx, func(tx *Tx) error {
		return tx.query(`
			SELECT webhook_ref, id, replaced_at FROM snapshots WHERE replaced_at > 0 AND replaced_at < $1
				AND NOT EXISTS (SELECT 1 FROM events_in_feed WHERE org_id = snapshots.org_id AND accepted_at <= replaced_at) LIMIT $2`,
			args{micros(horizon), sweepSize}, func(rows cursor) error {
				var webhookRef, id, replacedAt int64
				err := rows.Scan(&webhookRef, &id, &replacedAt)
				unused = append(unused, args{webhookRef, id, replacedAt})
				return err
			})
	})
	if err != nil || len(unused) == 0 {
		return false, err
	}
	return len(unused) == sweepSize, s.sweep(ctx, func(tx *Tx) error {
		return tx.execEach("DELETE FROM snapshots WHERE webhook_ref = $1 AND id = $2 AND replaced_at = $3", unused)
	})
}
