package v1

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// typeList is one text, or a list of them.
type typeList []string

func (l *typeList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, (*[]string)(l))
	}
	var text string
	err := json.UnmarshalDecode(decoder, &text)
	*l = strings.Split(strings.ReplaceAll(text, ", ", ","), ",")
	return err
}

func (typeList) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{text, {Type: huma.TypeArray, Items: text}}}
}

type jobFilter struct {
	EventID    *string             `json:"event_id,omitempty"`
	Types      typeList            `json:"type,omitempty" doc:"A type or a pattern, or a list of them."`
	ObjectType *string             `json:"object_type,omitempty"`
	ObjectID   *string             `json:"object_id,omitempty"`
	Channel    *string             `json:"channel,omitempty"`
	Since      *time.Time          `json:"since,omitempty" doc:"Events accepted at this time or later."`
	Until      *time.Time          `json:"until,omitempty" doc:"Events accepted before this time."`
	WebhookID  *string             `json:"webhook_id,omitempty"`
	Status     hook.DeliveryStatus `json:"status,omitempty" enum:"pending,succeeded,exhausted,cancelled" doc:"The delivery's."`
}

// read refuses a field that is given empty, as by a script's unset variable, since the job would then take more than was meant.
func (f *jobFilter) read() (filter hook.JobFilter, err error) {
	text := func(field string, given *string) string {
		if given != nil && err == nil {
			err = hook.CheckName("filter."+field, *given)
		}
		return *cmp.Or(given, new(""))
	}
	if f.Types != nil {
		filter.Patterns, err = hook.ParsePatterns("filter.type", f.Types)
	}
	filter.ID, filter.Object = text("event_id", f.EventID), hook.Object{Type: text("object_type", f.ObjectType), ID: text("object_id", f.ObjectID)}
	filter.Channel, filter.WebhookID, filter.Status = text("channel", f.Channel), text("webhook_id", f.WebhookID), f.Status
	if f.Since != nil {
		filter.Period.Since = hook.Latest(hook.AtOnce, *f.Since)
	}
	if f.Until != nil {
		filter.Period.Until = hook.Latest(hook.AtOnce, *f.Until)
	}
	return filter, err
}

type newJob struct {
	Action  hook.JobAction `json:"action" enum:"cancel,replay,erase"`
	Filter  jobFilter      `json:"filter" doc:"It must not be empty."`
	DryRun  bool           `json:"dry_run,omitempty" doc:"Only count. The answer is 200, and has no id."`
	AllOrgs bool           `json:"all_orgs,omitempty" doc:"With an operator key that names no org: act in every org."`
}

type job struct {
	ID        int64          `json:"id,omitempty"`
	OrgID     *int64         `json:"org_id" doc:"Null for a job in every org."`
	Action    hook.JobAction `json:"action"`
	Filter    jobFilter      `json:"filter"`
	EventID   string         `json:"event_id,omitempty" doc:"A broadcast's event has this id in every org."`
	Status    hook.JobStatus `json:"status,omitempty" enum:"running,finished,stopped,failed"`
	Matched   int64          `json:"matched" doc:"Deliveries; for erase events, and for a broadcast orgs."`
	Counted   bool           `json:"counted" doc:"If false, there were too many to count at once, and matched is a lower bound."`
	Done      int64          `json:"done"`
	Skipped   int64          `json:"skipped" doc:"Those that were erased, or had changed when the job came to them."`
	Error     *string        `json:"error" doc:"Why it failed."`
	CreatedBy actor          `json:"created_by"`
	CreatedAt *time.Time     `json:"created_at"`
	EndedAt   *time.Time     `json:"ended_at"`
}

func (j *job) Location() string { return "/v1/jobs/" + decimal(j.ID) }

var jobs = listing[hook.Job, job]{
	List:     "job",
	position: func(j *hook.Job) string { return decimal(j.ID) },
	view: func(j *hook.Job) job {
		filter := &j.Filter
		return job{
			ID: j.ID, OrgID: rest.OrNull(j.OrgID), Action: j.Action, EventID: j.EventID, Status: j.Status, Matched: j.Matched, Counted: j.Counted, Done: j.Done, Skipped: j.Skipped,
			Error: rest.OrNull(j.Error), CreatedBy: actor(j.By), CreatedAt: rest.Time(j.CreatedAt), EndedAt: rest.Time(j.EndedAt),
			Filter: jobFilter{
				Types: rest.Strings(filter.Patterns), ObjectType: rest.OrNull(filter.Object.Type), ObjectID: rest.OrNull(filter.Object.ID), Channel: rest.OrNull(filter.Channel),
				Since: rest.Time(filter.Period.Since), Until: rest.Time(filter.Period.Until), WebhookID: rest.OrNull(filter.WebhookID), Status: filter.Status,
				EventID: rest.OrNull(filter.ID),
			},
		}
	},
}

type jobPath struct {
	JobID int64 `path:"job_id"`
}

func (a api) registerJobs(style *rest.Style) {
	const tag = "Incidents"
	rest.Handle(style, rest.Route{
		Pattern: "POST /jobs", ID: "startJob", Tag: tag, Summary: "Cancel, replay or erase in bulk", Status: http.StatusAccepted, OtherStatus: http.StatusOK,
		Description: needsManage + " The job covers the events accepted before it began, however many.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *newJob) (*job, error) {
		filter, err := body.Filter.read()
		if err != nil {
			return nil, cmp.Or(caller.Require(auth.Manage), err)
		}
		request := service.JobRequest{Action: body.Action, Filter: filter, AllOrgs: body.AllOrgs}
		if !body.DryRun {
			return jobs.one(a.Jobs.Start(ctx, caller, request))
		}
		rest.AnswerWith(ctx, http.StatusOK)
		return jobs.one(a.Jobs.DryRun(ctx, caller, request))
	})
	rest.Handle(style, rest.Route{Pattern: "GET /jobs", ID: "listJobs", Tag: tag, Summary: "List jobs, newest first", Description: needsRead + spansOrgs},
		func(ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none) (*pageOf[job], error) {
			before, err := jobs.Number(paging.Cursor)
			if err != nil {
				return nil, err
			}
			return jobs.page(a.Jobs.List(ctx, caller, before, paging.Limit))
		})
	rest.Handle(style, rest.Route{Pattern: "GET /jobs/{job_id}", ID: "getJob", Tag: tag, Summary: "Get a job", Description: needsRead},
		func(ctx context.Context, caller *service.Caller, path *jobPath, _ *none) (*job, error) {
			return jobs.one(a.Jobs.Get(ctx, caller, path.JobID))
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST /jobs/{job_id}/stop", ID: "stopJob", Tag: tag, Summary: "Stop a job",
		Description: needsManage + " What it has done stays done. A job that has ended is left as it is.",
	}, func(ctx context.Context, caller *service.Caller, path *jobPath, _ *none) (*job, error) {
		return jobs.one(a.Jobs.Stop(ctx, caller, path.JobID))
	})
}
