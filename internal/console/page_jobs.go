package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// jobsPage lists the jobs of one org, or of all orgs. The pages call a job a "bulk action".
type jobsPage struct {
	Jobs []*hook.Job
}

func (jobsPage) templateName() string { return "jobs" }

func showJobs(v *visit) error {
	jobs, err := v.Jobs.List(v.ctx, v.caller, parseID(v.cursor()), pageSize)
	if err != nil {
		return err
	}

	setPager(v, jobs, func(job *hook.Job) int64 { return job.ID })
	return v.render(jobsPage{Jobs: jobs.Items})
}
