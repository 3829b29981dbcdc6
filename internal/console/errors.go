package console

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"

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

// firstInputs covers the API's objects that a form shows as several inputs.
// It gives the member whose input shows an error about the whole object.
var firstInputs = map[string]string{
	"oauth2":      "token_url",
	"tls":         "client_certificate",
	"batch":       "max_events",
	"transform":   "body",
	"destination": "type",
}

// inputName converts the name of a field in the API, such as "oauth2.client_id" or "events[2]", to its input's name.
func inputName(apiField string) string {
	withoutIndex, _, _ := strings.Cut(apiField, "[")
	object, member, _ := strings.Cut(withoutIndex, ".")
	first, hasSeveralInputs := firstInputs[object]
	if !hasSeveralInputs {
		return object
	}
	return object + "_" + cmp.Or(member, first)
}

// expressionPosition finds the position at the start of an error about a filter or a transformation.
var expressionPosition = regexp.MustCompile(`^at line (\d+), column (\d+)`)

// explain describes an error in the visitor's language.
// The services know the exact cause, but only in English. The console's own messages are translated, but general.
func (v *visit) explain(problem *hook.Error) string {
	input := inputName(problem.Field)
	if problem.Code == hook.CodeMalformed && input != "" {
		return problem.Message // The error comes from fieldError.
	}

	isEnglish := v.locale == hook.English
	position := expressionPosition.FindStringSubmatch(problem.Message)
	if position != nil && !isEnglish {
		return v.translate("problem.expression", position[1], position[2])
	}

	general := translateOptional(v.locale, "problem."+string(problem.Code))
	if general == "" {
		general = translateOptional(v.locale, "problem."+input)
	}
	if general == "" || (isEnglish && needsExactCause(problem.Code, input)) {
		return v.translate("problem.detail", problem.Detail())
	}
	return general
}

// needsExactCause reports whether an error has so many possible causes that a general message helps little.
func needsExactCause(code hook.Code, input string) bool {
	if input == "headers" || strings.HasPrefix(input, "oauth2_") || strings.HasPrefix(input, "tls_") {
		return true
	}
	switch code {
	case hook.CodeURLRefused, hook.CodeTooLarge, hook.CodeLimitExceeded, hook.CodeAlreadyExists:
		return input != ""
	default:
		return false
	}
}
