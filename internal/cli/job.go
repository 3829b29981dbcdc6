package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/client"
)

type jobCommand struct {
	remote `embed:""`
	Cancel jobStart `cmd:"" help:"Cancel the pending deliveries that match."`
	Replay jobStart `cmd:"" help:"Send the finished deliveries that match again, succeeded ones too."`
	Erase  jobStart `cmd:"" help:"Erase the data of the events that match."`
	List   jobList  `cmd:"" help:"List jobs, newest first."`
	Get    jobGet   `cmd:"" help:"Show a job."`
	Watch  jobWatch `cmd:"" help:"Follow a job to its end. The status is 1 unless it finishes."`
	Stop   jobStop  `cmd:"" help:"Stop a job. What it has done stays done."`
}

func matchedBy(job *client.Job) string {
	return onlyIf(!job.Counted, "at least ") + number(job.Matched)
}

var jobLayout = layout[client.Job]{
	{"id", true, func(j *client.Job) string { return onlyIf(j.ID != 0, number(j.ID)) }},
	{"in", true, func(j *client.Job) string { return orgsOf(j.OrgID) }},
	{"action", true, func(j *client.Job) string { return j.Action }},
	{"event", false, func(j *client.Job) string { return j.EventID }},
	{"status", true, func(j *client.Job) string { return j.Status }},
	{"matched", true, matchedBy},
	{"done", true, func(j *client.Job) string { return number(j.Done) }},
	{"skipped", true, func(j *client.Job) string { return number(j.Skipped) }},
	{"error", false, func(j *client.Job) string { return j.Error }},
	{"by", true, func(j *client.Job) string { return actorOf(j.CreatedBy) }},
	{"started", true, func(j *client.Job) string { return when(j.CreatedAt) }},
	{"ended", false, func(j *client.Job) string { return when(j.EndedAt) }},
}

type jobStart struct {
	eventFlags `embed:""`
	Event      given `placeholder:"ID" help:"Only this event."`
	Webhook    given `placeholder:"ID" help:"Only this webhook's."`
	Status     given `help:"Only deliveries with this status."`
	AllOrgs    bool  `help:"With an operator key and no --org: act in every org."`
	DryRun     bool  `help:"Only count."`
	Yes        bool  `help:"Do not ask."`
	Detach     bool  `help:"Do not wait for the job to end."`
}

func (*jobStart) Validate(parsed *kong.Context) error { return refuseEmpty(parsed, "type") }

func (c *jobStart) Run(ctx context.Context, parsed *kong.Context, api *client.Client, out *output) error {
	request := client.NewJob{Action: parsed.Selected().Name, AllOrgs: c.AllOrgs, Filter: client.JobFilter{
		Types: c.Type, ObjectType: string(c.ObjectType), ObjectID: string(c.ObjectID), Since: time.Time(c.Since), Until: time.Time(c.Until),
		EventID: string(c.Event), Channel: string(c.Channel), WebhookID: string(c.Webhook), Status: string(c.Status),
	}}
	counted := new(client.Job)
	if request.DryRun = true; c.DryRun || !c.Yes {
		var err error
		if counted, err = api.StartJob(ctx, request); err != nil {
			return err
		}
		if goesOn, err := c.confirm(counted, out); !goesOn {
			return err
		}
	}
	request.DryRun = false
	job, err := api.StartJob(ctx, request)
	if err != nil || c.Detach {
		return jobLayout.one(out)(job, err)
	}
	return follow(ctx, api, out, job, counted.Matched)
}

// confirm shows a dry run's count, and reports whether to go on.
func (c *jobStart) confirm(counted *client.Job, out *output) (bool, error) {
	what := map[string]string{"cancel": "cancel %s unsent deliveries or missed events", "replay": "send %s deliveries again", "erase": "erase the data of %s events for good"}[counted.Action]
	summary := "This would " + fmt.Sprintf(what, matchedBy(counted)) + ", in " + orgsOf(counted.OrgID) + "."
	isEmpty := counted.Counted && counted.Matched == 0
	// An event that a webhook missed has no delivery to count, and the job must still run to cancel it.
	if counted.Action == "cancel" && counted.Filter.Status == "" {
		summary += " Matching events that a webhook missed would no longer be recovered."
		isEmpty = false
	}
	switch {
	case out.json && (c.DryRun || isEmpty):
		return false, printJSON(out.Terminal, counted)
	case isEmpty:
		out.printf("Nothing matches.\n")
		return false, nil
	case c.DryRun:
		out.printf("%s\n", summary)
		return false, nil
	}
	out.notef("%s Go on? [y/N] ", summary)
	answer, _ := bufio.NewReader(out.In).ReadString('\n') // no input is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return false, errors.New("nothing was done; answer y, or give --yes")
	}
	return true, nil
}

// follow shows a job's progress until it ends. The count of a dry run may be better than the job's own.
func follow(ctx context.Context, api *client.Client, out *output, job *client.Job, counted int64) (err error) {
	id, bar := job.ID, newProgress(out.Terminal)
	for pause := 20 * time.Millisecond; job.Status == "running"; pause = min(2*pause, time.Second) {
		bar.show(job.Done+job.Skipped, max(counted, job.Matched), job.Counted || counted > 0)
		time.Sleep(pause)
		if job, err = api.Job(ctx, id); err != nil {
			bar.end()
			return fmt.Errorf("the job goes on; follow it with arauto job watch %d, or end it with arauto job stop %[1]d: %w", id, err)
		}
	}
	bar.end()
	if err := jobLayout.one(out)(job, nil); err != nil || job.Status == "finished" {
		return err
	}
	return fmt.Errorf("the job has %s", job.Status)
}

type jobList struct {
	Limit int `default:"20" help:"How many; 0 is all."`
}

func (c *jobList) Run(ctx context.Context, api *client.Client, out *output) error {
	return jobLayout.list(out, api.Jobs(ctx), c.Limit)
}

type jobGet struct {
	ID int64 `arg:"" help:"The job's id."`
}

func (c *jobGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return jobLayout.one(out)(api.Job(ctx, c.ID))
}

type jobWatch jobGet

func (c *jobWatch) Run(ctx context.Context, api *client.Client, out *output) error {
	job, err := api.Job(ctx, c.ID)
	if err != nil {
		return err
	}
	return follow(ctx, api, out, job, 0)
}

type jobStop jobGet

func (c *jobStop) Run(ctx context.Context, api *client.Client, out *output) error {
	return jobLayout.one(out)(api.StopJob(ctx, c.ID))
}
