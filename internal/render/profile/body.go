package profile

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// These are the values of a profile's "body".
const (
	bodyOfFields = "fields"
	bodyOfData   = "data"
)

const (
	// maxCopiedBytes is the size of the largest event data that is copied into a body. Larger data is shared by
	// reference.
	maxCopiedBytes = 16 << 10
	// usualEnvelopeBytes is the buffer capacity reserved for the envelope. It is enough for most profiles.
	usualEnvelopeBytes = 384
)

// field is a compiled [FieldSpec], or the body as a whole. It has either a write function or members.
type field struct {
	name string
	// key is the name as JSON, followed by a colon.
	key []byte
	// valueName is the field's key in [values]. It is "" for text, fixed JSON and objects.
	valueName string
	write     appender
	members   []field
}

// Body returns the body of a delivery.
func (p *Profile) Body(delivery *Delivery) hook.Body {
	if p.sendsText(delivery) {
		return hook.Body{delivery.Event.Text()}
	}

	// If the event was published as text that contains JSON, embed it in the envelope as JSON, not as a string.
	event := delivery.Event.AsJSON()
	if event != delivery.Event {
		delivery = withEvent(delivery, event)
	}

	if len(event.Data) > maxCopiedBytes {
		return p.bodyAroundData(delivery)
	}
	buffer := make([]byte, 0, len(event.Data)+usualEnvelopeBytes)
	return hook.Body{p.body.appendValue(buffer, delivery)}
}

// bodyAroundData returns a body that refers to the event's data, so that many webhooks share one copy of it.
// It writes the envelope with a marker in place of the data, and then cuts the envelope at each marker.
func (p *Profile) bodyAroundData(delivery *Delivery) hook.Body {
	marker := []byte{0} // No JSON contains this byte.
	marked := *delivery.Event
	marked.Data = marker
	envelope := p.body.appendValue(nil, withEvent(delivery, &marked))

	var body hook.Body
	for i, piece := range bytes.Split(envelope, marker) {
		if i > 0 {
			body = append(body, delivery.Event.Data)
		}
		body = append(body, piece)
	}
	return body
}

func withEvent(delivery *Delivery, event *hook.Event) *Delivery {
	changed := *delivery
	changed.Event = event
	return &changed
}

// ContentType returns the content type of [Profile.Body].
func (p *Profile) ContentType(delivery *Delivery) string {
	if p.sendsText(delivery) {
		return delivery.Event.ContentType
	}
	return p.contentType
}

// sendsText reports whether the body is an event that was published as text, sent byte for byte.
func (p *Profile) sendsText(delivery *Delivery) bool {
	return !p.HasEnvelope() && delivery.Event.ContentType != "" && !delivery.Event.Erased
}

// HasEnvelope reports whether the profile's body has more than the event's data.
func (p *Profile) HasEnvelope() bool {
	return !p.body.isData()
}

func (f *field) isData() bool {
	return f.valueName == dataValue
}

func (f *field) appendValue(dst []byte, delivery *Delivery) []byte {
	if f.write != nil {
		return f.write(dst, delivery)
	}

	dst = append(dst, '{')
	isFirst := true
	for i := range f.members {
		member := &f.members[i]
		if member.isData() && delivery.Webhook.Payload == hook.Thin {
			continue
		}
		if !isFirst {
			dst = append(dst, ',')
		}
		isFirst = false

		dst = append(dst, member.key...)
		dst = member.appendValue(dst, delivery)
	}
	return append(dst, '}')
}

// uses reports whether the field, or a field inside it, holds one of the named values.
func (f *field) uses(valueNames ...string) bool {
	for i := range f.members {
		if f.members[i].uses(valueNames...) {
			return true
		}
	}
	return slices.Contains(valueNames, f.valueName)
}

func (p *Profile) compileBody() error {
	if err := hook.CheckOneOf("body", *p.spec.Body, bodyOfFields, bodyOfData); err != nil {
		return err
	}
	if *p.spec.Body == bodyOfData {
		p.body = valueField(dataValue)
		return nil
	}

	if len(p.spec.Fields) == 0 {
		return hook.Invalid("fields", `is required, unless body = "data" or the profile extends another`)
	}
	body, err := compileObject(p.spec.Fields)
	if err != nil {
		return err
	}
	p.body = body
	return nil
}

func compileObject(specs []FieldSpec) (field, error) {
	var object field
	isUsed := map[string]bool{}
	for i, spec := range specs {
		place := fmt.Sprintf("fields[%d]", i)
		member, err := compileField(spec)
		if err != nil {
			return field{}, hook.Within(place, err)
		}
		if isUsed[spec.Name] {
			return field{}, hook.Within(place, hook.Invalid("name", "repeats %q", spec.Name))
		}
		isUsed[spec.Name] = true

		member.name = spec.Name
		member.key = append(appendString(nil, spec.Name), ':')
		object.members = append(object.members, member)
	}
	return object, nil
}

func compileField(spec FieldSpec) (field, error) {
	if err := hook.CheckName("name", spec.Name); err != nil {
		return field{}, err
	}

	kinds := 0
	for _, isSet := range []bool{spec.Value != "", spec.Text != "", spec.JSON != "", len(spec.Fields) > 0} {
		if isSet {
			kinds++
		}
	}
	if kinds > 1 && spec.Text != "" {
		return field{}, hook.Invalid("text", "cannot be used with value, json or fields")
	}
	if kinds != 1 {
		return field{}, hook.Invalid("", "needs exactly one of value, text, json and fields")
	}

	switch {
	case spec.Value != "":
		if err := hook.CheckOneOf("value", spec.Value, allValueNames()...); err != nil {
			return field{}, err
		}
		return valueField(spec.Value), nil
	case spec.Text != "":
		return compileTextField(spec.Text)
	case spec.JSON != "":
		return compileJSONField(spec.JSON)
	}
	return compileObject(spec.Fields)
}

func valueField(name string) field {
	return field{valueName: name, write: values[name].json}
}

func compileTextField(source string) (field, error) {
	text, err := compileTemplate("text", source, noSlot)
	if err != nil {
		return field{}, err
	}
	write := func(dst []byte, delivery *Delivery) []byte {
		return appendString(dst, string(text.appendTo(nil, delivery, nil)))
	}
	return field{write: write}, nil
}

func compileJSONField(source string) (field, error) {
	fixed := jsontext.Value(source)
	if err := fixed.Compact(); err != nil {
		return field{}, hook.Invalid("json", `is not valid JSON; a string needs quotes of its own, as in '"event"'`)
	}
	write := func(dst []byte, _ *Delivery) []byte {
		return append(dst, fixed...)
	}
	return field{write: write}, nil
}
