package strictjson

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// explain turns an error of the JSON library into an error for the person who wrote the JSON.
func explain(err error) error {
	if hookErr, ok := errors.AsType[*hook.Error](err); ok {
		return hookErr // A field's own decoder has explained the mistake already.
	}
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(syntaxErr)
	}

	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semanticErr.JSONPointer == "" {
		return hook.Errorf(hook.CodeMalformed, "the JSON must be an object")
	}
	field := FieldName(slices.Collect(semanticErr.JSONPointer.Tokens()))
	if errors.Is(err, json.ErrUnknownName) {
		return hook.Errorf(hook.CodeUnknownField, "is not a known field").WithField(field)
	}
	return hook.Invalid(field, "must be %s", describeType(semanticErr.GoType))
}

func explainSyntax(err *jsontext.SyntacticError) error {
	reason := err.Err.Error()
	if !strings.Contains(reason, "max depth") { // The library does not export this error.
		return hook.Errorf(hook.CodeMalformed, "the JSON is malformed at byte %d: %s",
			err.ByteOffset, hook.Printable(reason, hook.MaxNameBytes))
	}

	// The whole path is very long, so only the top-level field is named.
	path := slices.Collect(err.JSONPointer.Tokens())
	field := FieldName(path[:min(1, len(path))])
	return hook.Errorf(hook.CodeLimitExceeded, "is nested deeper than the limit of %d", hook.MaxDataDepth).
		WithField(field)
}

// FieldName turns a path such as {"events", "2", "type"} into the name events[2].type.
func FieldName(path []string) string {
	var field strings.Builder
	for _, token := range path {
		_, err := strconv.Atoi(token)
		isIndex := err == nil && field.Len() > 0
		if isIndex {
			field.WriteString("[" + token + "]")
		} else {
			field.WriteString("." + token)
		}
	}
	return hook.Printable(strings.TrimPrefix(field.String(), "."), hook.MaxNameBytes)
}

// describeType describes the JSON values that a Go type accepts. The result completes the phrase "must be".
func describeType(wanted reflect.Type) string {
	if wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	if wanted == reflect.TypeFor[time.Time]() {
		return hook.TimeForm
	}

	switch wanted.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number that fits in 64 bits"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
