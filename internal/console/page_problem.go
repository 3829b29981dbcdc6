package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// problemPage shows an error that belongs to no form.
type problemPage struct {
	Message     string
	BackAddress string
	Typed       []typedValue
}

func (problemPage) templateName() string { return "problem" }

func (v *visit) renderProblem(status int, text string) error {
	return v.renderWithStatus(status, problemPage{Message: text, BackAddress: v.referrer(), Typed: v.typedValues()})
}

func showNotFound(*visit) error {
	return hook.NotFound("page")
}
