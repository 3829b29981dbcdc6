package expr

import (
	"github.com/go-json-experiment/json/jsontext"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// scannedBytesPerStep is the rate for scanning JSON for the end of a value, which is faster than other work on text.
const scannedBytesPerStep = 4 * bytesPerStep

// eventData converts an event's data to CEL values. It parses lazily: only the parts that an expression reads.
type eventData struct {
	event *hook.Event
	root  jsonPart
	// onParse is called with the number of steps that each piece of parsing costs.
	onParse func(steps int64)
}

// jsonPart is one value in the data. Its text is valid, compact JSON.
type jsonPart struct {
	text []byte
	// value is nil until the part has been parsed.
	value ref.Val
}

// dataObject is an object in the data. It keeps its JSON text, so that a transformation can output it unchanged.
type dataObject struct {
	orderedMap
	text []byte
}

// dataList is a list in the data. It keeps its text for the same reason as [dataObject].
type dataList struct {
	traits.Lister
	text []byte
}

// Value returns the parsed items. CEL's slice and reverse functions read this result with an adapter that cannot
// convert a jsonPart, so the items must be parsed here.
func (l *dataList) Value() any {
	items := make([]ref.Val, listLength(l))
	for i := range items {
		items[i] = l.Get(types.Int(i))
	}
	return items
}

// publishedText returns the JSON of an object or a list that is part of the event's data.
func publishedText(value ref.Val) (text []byte, isData bool) {
	switch value := value.(type) {
	case *dataObject:
		return value.text, true
	case *dataList:
		return value.text, true
	}
	return nil, false
}

// value returns the value of the variable "data".
func (d *eventData) value() ref.Val {
	if d.root.text == nil {
		if d.event.ContentType != "" {
			// The data was published as text, and AsJSON may have to copy all of it.
			d.onParse(int64(len(d.event.Data)) / scannedBytesPerStep)
		}
		d.root.text = d.event.AsJSON().Data
	}
	return d.NativeToValue(&d.root)
}

// NativeToValue implements [types.Adapter]. CEL calls it for each member that it takes from an object or a list.
func (d *eventData) NativeToValue(native any) ref.Val {
	part, isData := native.(*jsonPart)
	if !isData {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if part.value == nil {
		d.onParse(1 + int64(len(part.text))/scannedBytesPerStep)
		part.value = d.parse(part.text)
	}
	return part.value
}

// parse reads one level of JSON.
func (d *eventData) parse(text []byte) ref.Val {
	switch text[0] {
	case '{':
		return d.parseObject(text)
	case '[':
		return d.parseList(text)
	case '"':
		return unquote(text)
	case 't':
		return types.True
	case 'f':
		return types.False
	case 'n':
		return types.NullValue
	}
	return parseNumber(text)
}

// parseObject parses one level of an object. A duplicate key keeps its first position and its last value.
func (d *eventData) parseObject(text []byte) *dataObject {
	const stepsPerMember = 2

	members := map[string]any{}
	var keys []ref.Val
	rest := text[1:]
	for len(rest) > 1 {
		d.onParse(stepsPerMember)
		name, afterName := cutValue(rest)
		member := &jsonPart{}
		member.text, rest = cutValue(afterName)

		key := unquote(name)
		if members[string(key)] == nil {
			keys = append(keys, key)
		}
		members[string(key)] = member
	}

	ordered := orderedMap{Mapper: types.NewStringInterfaceMap(d, members), keys: keys}
	return &dataObject{orderedMap: ordered, text: text}
}

func (d *eventData) parseList(text []byte) *dataList {
	var items []any
	rest := text[1:]
	for len(rest) > 1 {
		d.onParse(1)
		item := &jsonPart{}
		item.text, rest = cutValue(rest)
		items = append(items, item)
	}
	return &dataList{Lister: types.NewDynamicList(d, items), text: text}
}

// cutValue splits the first name or value from text, which is the inside of an object or a list. The rest starts after
// the comma, colon or bracket that follows the value.
func cutValue(text []byte) (value, rest []byte) {
	depth := 0
	for i := 0; ; i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return text[:i], text[i+1:]
			}
			depth--
		case ',', ':':
			if depth == 0 {
				return text[:i], text[i+1:]
			}
		}
	}
}

// closingQuote returns the position of the quote that ends the string which starts at opening.
func closingQuote(text []byte, opening int) int {
	i := opening + 1
	for text[i] != '"' {
		if text[i] == '\\' {
			i++
		}
		i++
	}
	return i
}

func unquote(text []byte) types.String {
	plain, _ := jsontext.AppendUnquote(nil, text) // The error only reports that a lone surrogate was replaced.
	return types.String(plain)
}
