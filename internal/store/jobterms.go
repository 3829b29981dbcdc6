package store

import (
	"encoding/json"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// searchTerms are the parts of a job's filter that may name a person. They are stored encrypted, and only while the
// job runs. Their JSON is a stored format.
type searchTerms struct {
	Tag  string `json:"tag,omitempty"`
	Text string `json:"text,omitempty"`
}

func searchTermsPlace(job *hook.Job) place {
	return place{kind: jobSearchTerms, orgID: job.OrgID, row: job.ID}
}

func (j Jobs) saveSearchTerms(job *hook.Job) error {
	if !job.Filter.HasSearchTerms() {
		return nil
	}
	text, err := json.Marshal(searchTerms{Tag: job.Filter.Tag, Text: job.Filter.Text})
	if err != nil {
		return db.Permanent(err)
	}
	encrypted, err := j.tx.encrypt(searchTermsPlace(job), text)
	if err != nil {
		return fmt.Errorf("encrypt the job's filter: %w", err)
	}
	return j.sql.Exec("UPDATE jobs SET search_terms = $2 WHERE id = $1", job.ID, encrypted)
}

// readSearchTerms fills in the tag and the text of a running job's filter. If they cannot be decrypted, they stay
// empty, and [hook.JobFilter.LacksSearchTerms] reports that.
func (j Jobs) readSearchTerms(job *hook.Job) error {
	if !job.Filter.HasSearchTerms() || job.Status != hook.JobRunning {
		return nil
	}
	stored, err := db.QueryValue[[]byte](j.sql, "SELECT search_terms FROM jobs WHERE id = $1", job.ID)
	if err != nil || stored == nil {
		return err
	}
	text, err := j.tx.decrypt(searchTermsPlace(job), stored)
	if isUnreadable(err) {
		return nil
	}
	if err != nil {
		return err
	}

	var terms searchTerms
	if err := json.Unmarshal(text, &terms); err != nil {
		return fmt.Errorf("decode the filter of job %d: %w", job.ID, err)
	}
	job.Filter.Tag = terms.Tag
	job.Filter.Text = terms.Text
	return nil
}

func (j Jobs) dropSearchTerms(job *hook.Job) error {
	if !job.Filter.HasSearchTerms() {
		return nil
	}
	j.tx.hasErased = true
	return j.sql.Exec("UPDATE jobs SET search_terms = NULL WHERE id = $1", job.ID)
}
