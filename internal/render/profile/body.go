package profile

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// field is a compiled FieldSpec, or the body as a whole.
type field struct {
	name    string
	key     []byte // `"name":`
	source  string // the name of its value, if it has one
	write   appender
	members []field
}

func compileBody(spec Spec) (field, error) {
	if err := hook.CheckOneOf("body", *spec.Body, "fields", "data"); err != nil {
		return field{}, err
	}
	if *spec.Body == "data" {
		return field{source: "data", write: values["data"].json}, nil
	}
	if len(spec.Fields) == 0 {
		return field{}, hook.Invalid("fields", `is required, unless body = "data" or the profile extends another`)
	}
	return compileObject(spec.Fields)
}

func compileObject(specs []FieldSpec) (field, error) {
	var object field
	for i, spec := range specs {
		member, err := compileField(spec)
		if err == nil && slices.ContainsFunc(specs[:i], func(earlier FieldSpec) bool { return earlier.Name == spec.Name }) {
			err = hook.Invalid("name", "repeats %q", spec.Name)
		}
		if err != nil {
			return field{}, hook.Within(fmt.Sprintf("fields[%d]", i), err)
		}
		member.name, member.key = spec.Name, append(appendString(nil, spec.Name), ':')
		object.members = append(object.members, member)
	}
	return object, nil
}

func compileField(spec FieldSpec) (field, error) {
	if err := hook.CheckName("name", spec.Name); err != nil {
		return field{}, err
	}
	hasValue, hasJSON, hasFields := spec.Value != "", spec.JSON != "", len(spec.Fields) > 0
	switch {
	case spec.Text != "" && !hasValue && !hasJSON && !hasFields:
		text, err := compileTemplate("text", spec.Text, "")
		return field{write: func(dst []byte, m *Delivery) []byte { return appendString(dst, string(text.appendTo(nil, m, nil))) }}, err
	case spec.Text != "":
		return field{}, hook.Invalid("text", "cannot go with value, json or fields")
	case hasValue && !hasJSON && !hasFields:
		return field{source: spec.Value, write: values[spec.Value].json}, hook.CheckOneOf("value", spec.Value, valueNames(false)...)
	case hasJSON && !hasValue && !hasFields:
		fixed := jsontext.Value(spec.JSON)
		if fixed.Compact() != nil {
			return field{}, hook.Invalid("json", `is not valid JSON; a string needs quotes of its own, as in '"event"'`)
		}
		return field{write: func(dst []byte, _ *Delivery) []byte { return append(dst, fixed...) }}, nil
	case hasFields && !hasValue && !hasJSON:
		return compileObject(spec.Fields)
	default:
		return field{}, hook.Invalid("", "needs exactly one of value, json and fields")
	}
}

func (f *field) appendValue(dst []byte, delivery *Delivery) []byte {
	if f.write != nil {
		return f.write(dst, delivery)
	}
	dst = append(dst, '{')
	opened := len(dst)
	for i := range f.members {
		member := &f.members[i]
		if member.source == "data" && delivery.Webhook.Payload == hook.Thin {
			continue
		}
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		dst = member.appendValue(append(dst, member.key...), delivery)
	}
	return append(dst, '}')
}

// uses reports whether the field, or any inside it, holds one of the values.
func (f *field) uses(sources ...string) bool {
	return slices.Contains(sources, f.source) || slices.ContainsFunc(f.members, func(member field) bool { return member.uses(sources...) })
}
