package console

import (
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// internalErrorText is all that a visitor learns about an unexpected error.
const internalErrorText = "something went wrong"

// showError responds to a request whose action failed.
func (v *visit) showError(err error) {
	problem, ok := errors.AsType[*hook.Error](err)
	if !ok {
		problem = &hook.Error{Code: hook.CodeInternal, Message: internalErrorText, Cause: err}
	}
	if problem.Cause != nil && v.ctx.Err() == nil {
		v.Log.Error("page failed", "route", v.request.Pattern, "error", problem.Cause)
	}

	if problem.Code == hook.CodeUnauthenticated {
		if err := v.askToSignIn(); err != nil {
			http.Error(v.w, internalErrorText, http.StatusInternalServerError)
		}
		return
	}
	if problem.RetryAfter > 0 {
		v.w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(problem.RetryAfter.Seconds())))
	}
	if err := v.renderProblem(rest.StatusOf(problem.Code), v.explain(problem)); err != nil {
		http.Error(v.w, internalErrorText, http.StatusInternalServerError)
	}
}

// showFormAgain shows a rejected form with what the visitor typed, and with the error beside its field.
// If a change to the form cannot fix the error, it returns the error instead.
func (v *visit) showFormAgain(show action, err error) error {
	if err := v.attachToForm(err); err != nil {
		return err
	}
	return show(v)
}

// attachToForm puts an error that the visitor can fix beside its field, and returns nil.
// It returns any other error, and nil, unchanged.
func (v *visit) attachToForm(err error) error {
	problem, ok := errors.AsType[*hook.Error](err)
	if !ok || problem.Cause != nil || problem.Code == hook.CodeNotFound || problem.Code == hook.CodeForbidden {
		return err
	}
	v.form.addError(inputName(problem.Field), v.explain(problem), rest.StatusOf(problem.Code))
	return nil
}

// fieldError returns an error for a field that the console itself rejects. Its text is already translated.
func (v *visit) fieldError(name, messageID string, values ...any) error {
	return hook.Errorf(hook.CodeMalformed, "%s", v.translate(messageID, values...)).WithField(name)
}
