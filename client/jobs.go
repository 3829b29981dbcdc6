package client

import (
	"context"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// JobFilter selects events and their deliveries. A field left empty selects everything, but not all may be.
type JobFilter struct {
	EventID string `json:"event_id,omitzero"`
	// Types are types or patterns, such as "card.*".
	Types      []string `json:"type,omitempty"`
	ObjectType string   `json:"object_type,omitzero"`
	ObjectID   string   `json:"object_id,omitzero"`
	Channel    string   `json:"channel,omitzero"`
	// Since and Until bound when the events were accepted. Since is inclusive.
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	WebhookID string    `json:"webhook_id,omitzero"`
	// Status is the delivery's.
	Status string `json:"status,omitzero"`
}

// NewJob is a job to start.
type NewJob struct {
	// Action is "cancel", "replay" or "erase".
	Action string    `json:"action"`
	Filter JobFilter `json:"filter"`
	// DryRun only counts, and the job that is returned has no ID.
	DryRun bool `json:"dry_run,omitzero"`
	// AllOrgs is for an operator key with no org.
	AllOrgs bool `json:"all_orgs,omitzero"`
}

// Job cancels, replays or erases any number of things, in the background.
type Job struct {
	ID     int64     `json:"id,omitzero"`
	OrgID  int64     `json:"org_id,omitzero"` // 0 for every org
	Action string    `json:"action"`
	Filter JobFilter `json:"filter"`
	// EventID is what a broadcast's event has in every org.
	EventID string `json:"event_id,omitzero"`
	// Status is "running", "finished", "stopped" or "failed".
	Status string `json:"status,omitzero"`
	// Matched is only a lower bound until Counted is set.
	Matched   int64     `json:"matched"`
	Counted   bool      `json:"counted"`
	Done      int64     `json:"done"`
	Skipped   int64     `json:"skipped"`
	Error     string    `json:"error,omitzero"`
	CreatedBy Actor     `json:"created_by"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

func jobPath(id int64) string { return "/jobs/" + strconv.FormatInt(id, 10) }

// StartJob starts a job on the events that have been accepted so far.
func (c *Client) StartJob(ctx context.Context, job NewJob) (*Job, error) {
	return call[Job](ctx, c, http.MethodPost, "/jobs", &job)
}

// Job returns a job as it now stands.
func (c *Client) Job(ctx context.Context, id int64) (*Job, error) {
	return get[Job](ctx, c, jobPath(id))
}

// Jobs lists jobs, newest first: all orgs' for an operator key with no org.
func (c *Client) Jobs(ctx context.Context) iter.Seq2[*Job, error] {
	return list[Job](ctx, c, "/jobs", nil)
}

// StopJob ends a job. What it has done stays done.
func (c *Client) StopJob(ctx context.Context, id int64) (*Job, error) {
	return call[Job, none](ctx, c, http.MethodPost, jobPath(id)+"/stop", nil)
}
