package console

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

var placeInExpression = regexp.MustCompile(`^at line (\d+), column (\d+)`)

// explain words a refusal in the visitor's language. The services know the exact cause, but only in English.
func (v *visit) explain(refusal *hook.Error) string {
	field, isEnglish := inputOf(refusal), v.locale() == hook.English
	own := cmp.Or(v.known("console.problem."+string(refusal.Code)), v.known("console.problem."+field))
	isCredential := field == "headers" || strings.HasPrefix(field, "oauth2_") || strings.HasPrefix(field, "tls_")
	switch place := placeInExpression.FindStringSubmatch(refusal.Message); {
	case refusal.Code == hook.CodeMalformed && field != "":
		return refusal.Message // which the console has worded itself
	case place != nil && !isEnglish:
		return v.say("console.problem.expression", place[1], place[2])
	case own == "", isEnglish && isCredential, isEnglish && field != "" && slices.Contains([]hook.Code{hook.CodeURLRefused, hook.CodeTooLarge, hook.CodeLimitExceeded, hook.CodeAlreadyExists}, refusal.Code):
		return v.say("console.problem.detail", refusal.Detail())
	}
	return own
}

// inputOf names the input that a refusal is shown beside.
func inputOf(refusal *hook.Error) string {
	field, _, _ := strings.Cut(refusal.Field, "[")
	group, member, _ := strings.Cut(field, ".")
	if first, isGroup := map[string]string{"oauth2": "token_url", "tls": "client_certificate", "batch": "max_events", "transform": "body", "destination": "type"}[group]; isGroup {
		return group + "_" + cmp.Or(member, first)
	}
	return group
}

// note puts a refusal beside its field, and returns any other error.
func (v *visit) note(err error) error {
	refusal, ok := errors.AsType[*hook.Error](err)
	if !ok || refusal.Cause != nil || refusal.Code == hook.CodeNotFound || refusal.Code == hook.CodeForbidden {
		return err
	}
	v.form.Errors[inputOf(refusal)], v.form.status = v.explain(refusal), rest.StatusOf(refusal.Code)
	return nil
}

// refuse shows a form again, with the error beside its field and what was typed kept.
func (v *visit) refuse(err error, show action) error {
	if err := v.note(err); err != nil {
		return err
	}
	return show(v)
}

// malformed refuses a field with the message console.problem.ID.
func (v *visit) malformed(field, id string, values ...any) error {
	return hook.Errorf(hook.CodeMalformed, "%s", v.say("console.problem."+id, values...)).WithField(field)
}

func (v *visit) renderProblem(status int, message string) error {
	return v.renderAs(status, "problem", struct{ Message, Back string }{message, v.referrer()})
}
