package svix

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// backgroundTaskOut is a job.
type backgroundTaskOut struct {
	ID        string       `json:"id"`
	Status    string       `json:"status" enum:"running,finished,failed"`
	Task      string       `json:"task"`
	Data      taskProgress `json:"data"`
	UpdatedAt time.Time    `json:"updatedAt"`
}

type taskProgress struct {
	MessagesSent   *int64 `json:"messagesSent,omitempty"`
	MessagesPurged *int64 `json:"messagesPurged,omitempty"`
}

// What was missed is queued before the answer, so it has no job, and its task's id holds the count.
const taskID, missedTaskID = "qtask_%027d", "qtask_M%026d"

func viewMissedTask(queued int64) *backgroundTaskOut {
	return &backgroundTaskOut{ID: fmt.Sprintf(missedTaskID, queued), Status: "finished", Task: "endpoint.replay", Data: taskProgress{MessagesSent: &queued}, UpdatedAt: time.Now().UTC()}
}

func viewTask(job *hook.Job) backgroundTaskOut {
	task, progress := "endpoint.bulk-replay", taskProgress{MessagesSent: &job.Done}
	switch {
	case job.Action == hook.EraseJob:
		task, progress = "application.purge_content", taskProgress{MessagesPurged: &job.Done}
	case job.Filter.Status == hook.Exhausted && len(job.Filter.Patterns) == 0:
		task = "endpoint.recover"
	}
	status := cmp.Or(map[hook.JobStatus]string{hook.JobRunning: "running", hook.JobFinished: "finished"}[job.Status], "failed")
	return backgroundTaskOut{ID: fmt.Sprintf(taskID, job.ID), Status: status, Task: task, Data: progress, UpdatedAt: cmp.Or(job.EndedAt, job.CreatedAt)}
}

// Range is exported only because embedding needs it. It goes by when messages were published.
type Range struct {
	Since *time.Time `json:"since"`
	Until *time.Time `json:"until,omitempty"`
}

func (r *Range) period() (period hook.Period, _ error) {
	if r.Since == nil {
		return period, hook.Invalid("since", "is required")
	}
	if period.Since = hook.Latest(hook.AtOnce, *r.Since); r.Until != nil {
		period.Until = hook.Latest(hook.AtOnce, *r.Until)
	}
	return period, nil
}

type bulkReplayIn struct {
	Range
	Channel         *string  `json:"channel,omitempty"`
	EventTypes      []string `json:"eventTypes,omitempty"`
	Status          *int     `json:"status,omitempty" doc:"0, 2 or 4."`
	StatusCodeClass *int     `json:"statusCodeClass,omitempty" doc:"Not supported."`
	Tag             *string  `json:"tag,omitempty" doc:"Not supported."`
}

func (a api) bulkReplay(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *bulkReplayIn) (*backgroundTaskOut, error) {
	filter := hook.JobFilter{WebhookID: webhook.ID, EventFilter: hook.EventFilter{Channel: *cmp.Or(body.Channel, new(""))}}
	var periodErr, typesErr error
	filter.Period, periodErr = body.period()
	if len(body.EventTypes) == 0 {
		body.EventTypes = []string{"*"}
	}
	if filter.Patterns, typesErr = service.ParseTypes("eventTypes", body.EventTypes); body.Status != nil {
		filter.Status = cmp.Or(stored(strconv.Itoa(*body.Status)), hook.Pending)
	}
	err := cmp.Or(periodErr, typesErr, unsupported("status", filter.Status == hook.Pending), unsupported("statusCodeClass", body.StatusCodeClass != nil), unsupported("tag", body.Tag != nil))
	if err != nil {
		return nil, err
	}
	return viewed(viewTask)(a.Jobs.Start(ctx, caller, service.JobRequest{Action: hook.ReplayJob, Filter: filter}))
}

type taskPath struct {
	Task string `path:"task_id"`
}

func (a api) registerTasks() {
	const tag, accepted = "Background Task", http.StatusAccepted
	atEndpoint(a, rest.Route{Pattern: "POST" + endpointPath + "/bulk-replay", ID: "bulkReplay", Tag: tag, Status: accepted}, a.bulkReplay)
	atEndpoint(a, rest.Route{Pattern: "POST" + endpointPath + "/recover", ID: "recover", Tag: tag, Status: accepted},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *Range) (*backgroundTaskOut, error) {
			period, err := body.period()
			if err != nil {
				return nil, err
			}
			filter := hook.JobFilter{WebhookID: webhook.ID, Status: hook.Exhausted, EventFilter: hook.EventFilter{Period: period}}
			return viewed(viewTask)(a.Jobs.Start(ctx, caller, service.JobRequest{Action: hook.ReplayJob, Filter: filter, Hurry: true}))
		})
	atEndpoint(a, rest.Route{Pattern: "POST" + endpointPath + "/replay-missing", ID: "replayMissing", Tag: tag, Status: accepted},
		func(ctx context.Context, caller *service.Caller, webhook *hook.Webhook, _ *EndpointPath, body *Range) (*backgroundTaskOut, error) {
			period, err := body.period()
			if err != nil {
				return nil, err
			}
			queued, err := a.Deliveries.QueueMissed(ctx, caller, webhook.ID, period)
			if err != nil {
				return nil, err
			}
			return viewMissedTask(int64(queued.Missed)), nil
		})
	inApp(a, rest.Route{Pattern: "POST /app/{app_id}/msg/expunge-all-contents", ID: "expungeAllContents", Tag: tag, Status: accepted},
		func(ctx context.Context, caller *service.Caller, _ *AppPath, _ *none) (*backgroundTaskOut, error) {
			everything := hook.JobFilter{EventFilter: hook.EventFilter{Patterns: hook.Patterns{"*"}}}
			return viewed(viewTask)(a.Jobs.Start(ctx, caller, service.JobRequest{Action: hook.EraseJob, Filter: everything}))
		})
	rest.Handle(a.style, rest.Route{Pattern: "GET /background-task/{task_id}", ID: "getBackgroundTask", Tag: tag},
		func(ctx context.Context, caller *service.Caller, path *taskPath, _ *none) (*backgroundTaskOut, error) {
			var queued, id int64
			if _, err := fmt.Sscanf(path.Task, missedTaskID, &queued); err == nil && queued >= 0 && fmt.Sprintf(missedTaskID, queued) == path.Task {
				return viewMissedTask(queued), nil
			}
			_, _ = fmt.Sscanf(path.Task, taskID, &id) // else no job is found
			return viewed(viewTask)(a.Jobs.Get(ctx, caller, id))
		})
}
