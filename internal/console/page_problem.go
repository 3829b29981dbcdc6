package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// problemPage shows an error that belongs to no form.
type problemPage struct {
	Problem     explanation
	BackAddress string
	Typed       []typedValue
}

func (problemPage) templateName() string { return "problem" }

func (v *visit) renderProblem(status int, problem explanation) error {
	return v.renderWithStatus(status, problemPage{Problem: problem, BackAddress: v.referrer(), Typed: v.typedValues()})
}

func showNotFound(*visit) error {
	return hook.NotFound("page")
}
