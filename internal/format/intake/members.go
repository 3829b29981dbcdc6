package intake

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// member is a name and a value at the top level of a JSON object.
type member struct {
	name  string
	value jsontext.Value
}

// members are the top-level members of a body. They are used to detect the body's format before it is parsed strictly.
type members []member

func newDecoder(body []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// trimJSON removes a leading byte order mark and leading white space.
func trimJSON(body []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}

// readValue returns the decoder's next value as a subslice of body. Unlike the result of decoder.ReadValue, the
// subslice stays valid after the next read.
func readValue(decoder *jsontext.Decoder, body []byte) (jsontext.Value, error) {
	value, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(decoder.InputOffset())
	return body[end-len(value) : end : end], nil
}

// membersOf returns an object's members up to the first syntax error, or nil if body is not an object. It reads at most
// maxMembers+1 members, so that a large body uses little memory.
func membersOf(body []byte) members {
	body = trimJSON(body)
	decoder := newDecoder(body)
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() != '{' {
		return nil
	}

	var found members
	for decoder.PeekKind() == '"' && len(found) <= maxMembers {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		name := token.String()
		value, err := readValue(decoder, body)
		if err != nil {
			break
		}
		found = append(found, member{name: name, value: value})
	}
	return found
}

// maxMembers is the most attributes that a CloudEvent may have.
const maxMembers = 1000

// value returns the value of the last member with the given name, or nil.
func (m members) value(name string) jsontext.Value {
	for _, field := range slices.Backward(m) {
		if field.name == name {
			return field.value
		}
	}
	return nil
}

// has reports whether there is a member for each of the given names.
func (m members) has(names ...string) bool {
	for _, name := range names {
		if m.value(name) == nil {
			return false
		}
	}
	return true
}

// text returns the named member as text if it is a string or a number. Otherwise it returns "".
func (m members) text(name string) string { return textOf(m.value(name)) }

func textOf(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // Bytes that are not UTF-8 are replaced, so their error is ignored.
		return string(text)
	case '0':
		return string(value)
	default:
		return ""
	}
}

func isList(body []byte) bool { return bytes.HasPrefix(trimJSON(body), []byte("[")) }

// itemsOf returns the items of a JSON list. A list that is malformed or too long for a batch gives an error,
// together with the items before that point.
func itemsOf(body []byte) ([]jsontext.Value, error) {
	if !isList(body) {
		return nil, hook.Errorf(hook.CodeMalformed, "a batch must be a JSON list")
	}
	body = trimJSON(body)
	decoder := newDecoder(body)
	_, _ = decoder.ReadToken() // This is the opening bracket.

	var items []jsontext.Value
	for decoder.PeekKind() != ']' {
		if len(items) == hook.MaxBatchEvents {
			return items, hook.Errorf(hook.CodeLimitExceeded, "the batch has more than %d events, which is the limit",
				hook.MaxBatchEvents)
		}
		item, err := readValue(decoder, body)
		if err != nil {
			return items, hook.Errorf(hook.CodeMalformed, "the JSON is malformed in the batch's item %d", len(items))
		}
		items = append(items, item)
	}

	_, err := decoder.ReadToken()
	if err != nil || len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return items, hook.Errorf(hook.CodeMalformed, "the JSON is malformed at the end of the batch")
	}
	return items, nil
}
