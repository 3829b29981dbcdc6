package store

import (
	"cmp"
	"encoding/json"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CreateBroadcast stores a job that publishes an event to each org that exists now.
func (tx *Tx) CreateBroadcast(job *hook.Job, event *hook.Event) error {
	job.Counted = true
	if err := cmp.Or(tx.query("SELECT COUNT(*) FROM orgs", nil, into(&job.Matched)), tx.CreateJob(job)); err != nil {
		return err
	}
	text, err := json.Marshal(event)
	return cmp.Or(err, tx.exec("INSERT INTO broadcasts VALUES ($1, $2)", job.ID, text))
}

// NextOfBroadcast returns a broadcast's event for each of the next few orgs, and none past the last.
func (tx *Tx) NextOfBroadcast(job *hook.Job) (next []hook.Event, _ error) {
	const mostOrgs = 50
	var event hook.Event
	if err := tx.query("SELECT event FROM broadcasts WHERE job_id = $1", args{job.ID}, into(jsonColumn[hook.Event]{value: &event})); err != nil || event.ID == "" {
		return nil, err
	}
	err := tx.query("SELECT id FROM orgs WHERE id > $1 AND created_at <= $2 ORDER BY id LIMIT $3",
		args{job.Position.OrgID, micros(job.CreatedAt), min(mostOrgs, hook.MaxDataBytes/event.Size())}, func(rows cursor) error {
			err := rows.Scan(&event.OrgID)
			next = append(next, event)
			return err
		})
	return next, err
}
