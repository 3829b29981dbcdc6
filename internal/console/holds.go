package console

import (
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A hold has no page of its own. Its form and its notice are in parts/holds.html, and several pages show them.

func putHold(v *visit) error {
	err := v.Holds.Put(v.ctx, v.caller, v.form.text("reason"))
	if err == nil {
		return v.redirectDone(v.referrer(), "held")
	}
	if v.inOrg() {
		return v.showFormAgain(showSettings, err)
	}
	return v.showFormAgain(showOverview, err)
}

// releasePage warns that a hold would end before the jobs that are cancelling what it holds.
type releasePage struct {
	Jobs []*hook.Job
}

func (releasePage) templateName() string { return "release" }

func showRelease(v *visit) error {
	jobs, err := v.Holds.Cancelling(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(releasePage{Jobs: jobs})
}

func releaseHold(v *visit) error {
	jobs, err := v.Holds.Cancelling(v.ctx, v.caller)
	if err != nil {
		return err
	}
	// The field "despite" names the jobs that the operator was warned of. Another job needs another warning.
	for _, job := range jobs {
		if !v.form.HasValue("despite", strconv.FormatInt(job.ID, 10)) {
			return v.redirect(v.base() + "/release")
		}
	}

	if err := v.Holds.Release(v.ctx, v.caller); err != nil {
		return err
	}
	if v.form.Has("was_warned") {
		return v.redirectDone(v.homePath(), "released")
	}
	return v.redirectDone(v.referrer(), "released")
}
