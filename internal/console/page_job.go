package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// jobPage shows the progress of one job.
type jobPage struct {
	Job *hook.Job
}

func (jobPage) templateName() string { return "job" }

func showJob(v *visit) error {
	job, err := v.Jobs.Get(v.ctx, v.caller, v.jobID())
	if err != nil {
		return err
	}
	return v.render(jobPage{Job: job})
}

func stopJob(v *visit) error {
	job, err := v.Jobs.Stop(v.ctx, v.caller, v.jobID())
	if err != nil {
		return err
	}
	return v.redirect(v.jobPath(job.ID))
}
