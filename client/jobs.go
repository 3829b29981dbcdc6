package client

import (
	"context"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// JobFilter selects events and their deliveries. An empty field matches everything. At least one field must be set.
type JobFilter struct {
	EventID string `json:"event_id,omitzero"`
	// Types are event types or patterns, such as "card.*".
	Types      []string `json:"type,omitempty"`
	ObjectType string   `json:"object_type,omitzero"`
	ObjectID   string   `json:"object_id,omitzero"`
	Channel    string   `json:"channel,omitzero"`
	// Tag is one of the event's tags, and Text is a text in its data. Either may name a person, so a [Job] shows
	// them masked.
	Tag  string `json:"tag,omitzero"`
	Text string `json:"q,omitzero"`
	// Since and Until limit the time at which the events were accepted. Since is inclusive.
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	WebhookID string    `json:"webhook_id,omitzero"`
	// Status is the status of the deliveries to select.
	Status string `json:"status,omitzero"`
}

// NewJob is a job to start.
type NewJob struct {
	// Action is "cancel", "replay" or "erase".
	Action string    `json:"action"`
	Filter JobFilter `json:"filter"`
	// DryRun only counts what matches. The returned job has no ID.
	DryRun bool `json:"dry_run,omitzero"`
	// AllOrgs makes the job act in every org. It needs an operator key with no org.
	AllOrgs bool `json:"all_orgs,omitzero"`
	// CountToken limits the job to what a dry run counted. It is the CountToken of that dry run's [Job].
	CountToken string `json:"count_token,omitzero"`
}

// Job cancels, replays or erases any number of events or deliveries, in the background.
type Job struct {
	ID     int64     `json:"id,omitzero"`
	OrgID  int64     `json:"org_id,omitzero"` // It is 0 for a job in every org.
	Action string    `json:"action"`
	Filter JobFilter `json:"filter"`
	// EventID is the id that a broadcast's event has in every org.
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
	// CountToken is set only by a dry run. See [NewJob].
	CountToken string `json:"count_token,omitzero"`
}

func jobPath(id int64) string { return "/jobs/" + strconv.FormatInt(id, 10) }

// StartJob starts a job on the events that have been accepted so far.
func (c *Client) StartJob(ctx context.Context, job NewJob) (*Job, error) {
	return call[Job](ctx, c, http.MethodPost, "/jobs", &job)
}

// Job returns the current state of a job.
func (c *Client) Job(ctx context.Context, id int64) (*Job, error) {
	return get[Job](ctx, c, jobPath(id))
}

// Jobs lists jobs, newest first. An operator key with no org gets the jobs of all orgs.
func (c *Client) Jobs(ctx context.Context) iter.Seq2[*Job, error] {
	return list[Job](ctx, c, "/jobs", nil)
}

// StopJob stops a job. The changes that it has made so far are not undone.
func (c *Client) StopJob(ctx context.Context, id int64) (*Job, error) {
	return post[Job](ctx, c, jobPath(id)+"/stop")
}
