package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func showJobs(v *visit) error {
	found, err := v.Jobs.List(v.ctx, v.caller, number(v.cursor()), pageSize)
	if err != nil {
		return err
	}
	var orgIDs []int64
	for _, job := range found.Items {
		orgIDs = append(orgIDs, job.OrgID)
	}
	turnPage(v, found, func(j *hook.Job) int64 { return j.ID })
	return v.render("jobs", struct {
		Jobs     []*hook.Job
		OrgNames map[int64]string
	}{found.Items, v.orgNames(orgIDs)})
}

func (v *visit) jobRequest() (service.JobRequest, error) {
	events, err := v.eventFilter()
	filter := hook.JobFilter{EventFilter: events, WebhookID: v.form.Get("webhook_id"), Status: hook.DeliveryStatus(v.form.Get("status"))}
	action := hook.JobAction(v.form.Get("job"))
	switch {
	case err != nil:
	case events.IsZero() && filter.WebhookID == "" && filter.Status == "":
		err = v.malformed("type", "no_filter")
	case filter.Status != "" && (action == hook.CancelJob) != (filter.Status == hook.Pending) && action != hook.EraseJob:
		err = v.malformed("status", "job_status")
	}
	return service.JobRequest{Action: action, Filter: filter, AllOrgs: v.caller.Org == nil}, err
}

// showNewJob counts what a job would match. Only a page that shows the count has the button that starts it.
func showNewJob(v *visit) error {
	urls, err := v.webhookURLs()
	if err = cmp.Or(v.caller.Require(auth.Manage), err); err != nil {
		return err
	}
	var counted *hook.Job
	if v.form.Has("count") && !v.isPost() {
		request, err := v.jobRequest()
		if err == nil {
			counted, err = v.Jobs.DryRun(v.ctx, v.caller, request)
		}
		if err := v.note(err); err != nil {
			return err
		}
	}
	return v.render("job-form", struct {
		Counted  *hook.Job
		Webhooks field
	}{counted, v.choice("webhook_id", append([]string{""}, slices.Sorted(maps.Keys(urls))...), urls)})
}

func startJob(v *visit) error {
	var job *hook.Job
	request, err := v.jobRequest()
	if err == nil {
		job, err = v.Jobs.Start(v.ctx, v.caller, request)
	}
	if err != nil {
		return v.refuse(err, showNewJob)
	}
	return v.redirect(fmt.Sprint(v.base(), "/jobs/", job.ID))
}

func showJob(v *visit) error {
	job, err := v.Jobs.Get(v.ctx, v.caller, number(v.request.PathValue("job")))
	if err != nil {
		return err
	}
	return v.render("job", job)
}

func stopJob(v *visit) error {
	job, err := v.Jobs.Stop(v.ctx, v.caller, number(v.request.PathValue("job")))
	if err != nil {
		return err
	}
	return v.redirect(fmt.Sprint(v.base(), "/jobs/", job.ID))
}
