package hook

import (
	"cmp"
	"time"
)

// JobAction is what a job does to each thing that it matches.
type JobAction string

// CancelJob and ReplayJob act on deliveries, and EraseJob on events.
const (
	CancelJob JobAction = "cancel"
	ReplayJob JobAction = "replay"
	EraseJob  JobAction = "erase"
	// BroadcastJob publishes an event to each org.
	BroadcastJob JobAction = "broadcast"
)

// JobStatus says where a job stands.
type JobStatus string

// The statuses.
const (
	JobRunning  JobStatus = "running"
	JobFinished JobStatus = "finished"
	JobStopped  JobStatus = "stopped"
	JobFailed   JobStatus = "failed"
)

// JobFilter selects events and their deliveries.
type JobFilter struct {
	EventFilter
	WebhookID string
	Status    DeliveryStatus
}

// Job is an action on any number of events or deliveries, made in small steps.
type Job struct {
	// ID is drawn from the same numbers as events' refs, so the job covers the events whose ref is lower.
	ID     int64
	OrgID  int64 // 0 for every org
	Action JobAction
	Filter JobFilter
	// EventID is the id that a broadcast's event has in every org.
	EventID string
	Status  JobStatus
	// Matched is counted at the start. Until Counted is set it is only a lower bound.
	Matched, Done, Skipped int64
	Counted                bool
	Position               JobPosition
	Error                  string
	By                     Actor
	CreatedAt, EndedAt     time.Time
}

// JobPosition is how far a job has come: past all earlier orgs, and in this one through an acceptance time.
type JobPosition struct {
	OrgID   int64
	Through time.Time
	// MessageID is the last postponed or rejected message that an erase job has examined.
	// The job does these first, while OrgID is 0.
	MessageID int64
}

// Normalize accepts a job that could match something, and that cannot match everything by a slip.
func (j *Job) Normalize() error {
	filter := &j.Filter
	for _, end := range []*time.Time{&filter.Period.Since, &filter.Period.Until} {
		if end.UTC().Year() > 9998 {
			return Invalid("filter", "has a time after the year 9998")
		}
		if !end.IsZero() { // as it can be stored, and selecting the same events
			*end = Latest(AtOnce, end.Add(time.Microsecond-1).Truncate(time.Microsecond).UTC())
		}
	}
	if err := CheckOneOf("action", j.Action, CancelJob, ReplayJob, EraseJob); err != nil {
		return err
	}
	if filter.IsZero() && filter.WebhookID == "" && filter.Status == "" {
		return Invalid("filter", `must not be empty; {"type": ["*"]} selects everything`)
	}
	statuses := map[JobAction][]DeliveryStatus{
		CancelJob: {Pending, Exhausted}, ReplayJob: {Succeeded, Exhausted, Cancelled}, EraseJob: {Pending, Succeeded, Exhausted, Cancelled},
	}
	if filter.Status != "" {
		if err := CheckOneOf("filter.status", filter.Status, statuses[j.Action]...); err != nil {
			return err
		}
	}
	return Within("filter", cmp.Or(filter.Check(), CheckShort("webhook_id", filter.WebhookID)))
}

// CancelsMissedEvents reports whether the job also keeps its events from the webhooks that have no delivery of them.
// Matched does not count those.
func (j *Job) CancelsMissedEvents() bool { return j.Action == CancelJob && j.Filter.Status == "" }

// Advance adds a step's counts.
func (j *Job) Advance(to JobPosition, done, skipped int) {
	j.Position, j.Done, j.Skipped = to, j.Done+int64(done), j.Skipped+int64(skipped)
	j.Matched = max(j.Matched, j.Done+j.Skipped)
}

// End stops the job for good. One that has finished has skipped whatever matched at its start and no longer did when it got there.
func (j *Job) End(status JobStatus, now time.Time) {
	if j.Status, j.EndedAt = status, now; status == JobFinished {
		j.Skipped, j.Counted = j.Matched-j.Done, true
	}
}
