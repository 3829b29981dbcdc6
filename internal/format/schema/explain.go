package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

var english = message.NewPrinter(language.English)

// explainCompileError turns the library's error for a schema into an error for the user.
func explainCompileError(err error) error {
	const field = "schema"

	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		url := hook.Printable(remote.URL, hook.MaxNameBytes)
		return hook.Invalid(field, "refers to %q; a $ref may point only inside the schema", url)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return explainViolation(hook.CodeInvalid, field, invalid.Err)
	}
	return hook.Invalid(field, "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
}

// explainViolation turns the library's tree of violations into one error, which names the first wrong value.
func explainViolation(code hook.Code, field string, err error) error {
	violation, isViolation := errors.AsType[*jsonschema.ValidationError](err)
	if !isViolation {
		return err
	}

	path, reason := describe(violation)
	fullPath := strictjson.FieldName(append([]string{field}, path...))
	return hook.Errorf(code, "%s", hook.Printable(reason, hook.MaxNameBytes)).WithField(fullPath)
}

// describe returns the path of the first wrong value, and what is wrong with it.
func describe(violation *jsonschema.ValidationError) (path []string, reason string) {
	for len(violation.Causes) > 0 && !hasAlternatives(violation) {
		// The library finds the causes in no fixed order.
		violation = slices.MinFunc(violation.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}

	if required, ok := violation.ErrorKind.(*kind.Required); ok {
		return append(slices.Clone(violation.InstanceLocation), required.Missing[0]), "is required"
	}
	if len(violation.Causes) == 0 {
		return violation.InstanceLocation, violation.ErrorKind.LocalizedString(english)
	}
	return violation.InstanceLocation, describeAlternatives(violation)
}

// hasAlternatives reports whether a violation's causes are alternatives. Showing only one of those would mislead.
func hasAlternatives(violation *jsonschema.ValidationError) bool {
	switch violation.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return true
	}
	return false
}

// describeAlternatives stops once it has more text than fits in a message, however many alternatives a schema has.
func describeAlternatives(violation *jsonschema.ValidationError) string {
	depth := len(violation.InstanceLocation)

	var reasons []string
	length := 0
	for _, cause := range violation.Causes {
		path, reason := describe(cause)
		if len(path) > depth {
			reason = strictjson.FieldName(path[depth:]) + ": " + reason
		}
		reasons = append(reasons, reason)

		length += len(reason)
		if length > hook.MaxNameBytes {
			break
		}
	}
	return strings.Join(reasons, "; or ")
}
