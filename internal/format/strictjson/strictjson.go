// Package strictjson reads JSON that people wrote: in one pass, refusing unknown
// fields, and with errors that name the field at fault.
package strictjson

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An event's data may hold a lone surrogate or a repeated name, and must pass as written.
var options = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(readTime), json.UnmarshalFromFunc(readWhole[int]), json.UnmarshalFromFunc(readWhole[int64]))))

// readWhole takes 7.0 too, as data frames export a column of whole numbers that has gaps.
func readWhole[Whole int | int64](decoder *jsontext.Decoder, target *Whole) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // leaves it to the library
	}
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	digits, hadPoint := strings.CutSuffix(string(text), ".0")
	whole, err := strconv.ParseInt(digits, 10, reflect.TypeFor[Whole]().Bits())
	if *target = Whole(whole); hadPoint && whole > hook.MaxSafeInteger { // it was a float, and may have been rounded
		return strconv.ErrRange
	}
	return err
}

func readTime(decoder *jsontext.Decoder, target *time.Time) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*target, err = hook.ParseTime(token.String())
	}
	return err
}

// Decode reads one JSON object into target. Its errors are [hook.Error] values.
func Decode[Target any](text []byte, target *Target) error { return decode(text, target, true) }

// DecodeSome is [Decode] for a target that has only some of the fields.
func DecodeSome[Target any](text []byte, target *Target) error { return decode(text, target, false) }

func decode[Target any](text []byte, target *Target, refuseUnknown bool) error {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return hook.Errorf(hook.CodeMalformed, "a JSON object is required, and there is nothing")
	case !utf8.Valid(text):
		return hook.Errorf(hook.CodeMalformed, "the JSON is not valid UTF-8")
	}
	err := json.Unmarshal(text, target, options, json.RejectUnknownMembers(refuseUnknown))
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*hook.Error](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if strings.Contains(syntax.Err.Error(), "max depth") {
			return hook.Errorf(hook.CodeLimitExceeded, "is nested deeper than the limit of %d", hook.MaxDataDepth).WithField(fieldAt(syntax.JSONPointer, 1))
		}
		return hook.Errorf(hook.CodeMalformed, "the JSON is malformed at byte %d: %s", syntax.ByteOffset, hook.Printable(syntax.Err.Error(), hook.MaxNameBytes))
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok, meaning.JSONPointer == "":
		return hook.Errorf(hook.CodeMalformed, "the JSON must be an object")
	case errors.Is(err, json.ErrUnknownName):
		return hook.Errorf(hook.CodeUnknownField, "is not a known field").WithField(fieldAt(meaning.JSONPointer, -1))
	default:
		return hook.Invalid(fieldAt(meaning.JSONPointer, -1), "must be %s", describe(meaning.GoType))
	}
}

// fieldAt names the field at a pointer, down to depth unless that is negative.
func fieldAt(pointer jsontext.Pointer, depth int) string {
	path := slices.Collect(pointer.Tokens())
	if depth >= 0 {
		path = path[:min(depth, len(path))]
	}
	return FieldName(path)
}

// FieldName turns events, 2, type into events[2].type.
func FieldName(path []string) string {
	var field strings.Builder
	for _, token := range path {
		if _, err := strconv.Atoi(token); err == nil && field.Len() > 0 {
			field.WriteString("[" + token + "]")
		} else {
			field.WriteString("." + token)
		}
	}
	return hook.Printable(strings.TrimPrefix(field.String(), "."), hook.MaxNameBytes)
}

func describe(wanted reflect.Type) string {
	if wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	switch kind := wanted.Kind(); {
	case wanted == reflect.TypeFor[time.Time]():
		return hook.TimeForm
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Int, kind == reflect.Int64:
		return "a whole number that fits in 64 bits"
	case kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

// ID is an id that may be written as a string or as a whole number.
type ID string

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (n *ID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '0' {
		return json.UnmarshalDecode(decoder, (*string)(n))
	}
	var id int64
	err := json.UnmarshalDecode(decoder, &id)
	*n = ID(strconv.FormatInt(id, 10))
	return err
}
