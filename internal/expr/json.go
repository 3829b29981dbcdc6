package expr

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// node is a part of an event's data, which is read only when an expression looks into it.
type node struct {
	text  []byte
	value ref.Val
}

// object and list keep their text, so that what a transformation passes on is sent as it was published.
type (
	object struct {
		orderedMap
		text []byte
		// size is [sizeOf] the text.
		size int64
	}
	list struct {
		traits.Lister
		text []byte
		size int64
	}
)

// Value reads the items, since CEL makes a slice or a reverse from it with an adapter that knows no node.
func (l *list) Value() any {
	items := make([]ref.Val, l.Size().(types.Int))
	for i := range items {
		items[i] = l.Get(types.Int(i))
	}
	return items
}

// orderedMap gives a loop its keys in a set order. The log makes a request again, and must get the same bytes.
type orderedMap struct {
	traits.Mapper
	keys []ref.Val
}

func (m *orderedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, m.keys).Iterator()
}

func sortedKeys(mapper traits.Mapper) (keys []ref.Val) {
	for members := mapper.Iterator(); members.HasNext() == types.True; {
		keys = append(keys, members.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		return cmp.Or(cmp.Compare(keyText(a), keyText(b)), cmp.Compare(a.Type().TypeName(), b.Type().TypeName()))
	})
	return keys
}

func keyText(key ref.Val) string {
	text, _ := key.ConvertToType(types.StringType).(types.String)
	return string(text)
}

func (e *evaluation) inOrder(value ref.Val) ref.Val {
	mapper, isMap := value.(traits.Mapper)
	if _, isData := value.(*object); isData || !isMap {
		return value
	}
	e.charge(4 * e.weigh(value))
	return &orderedMap{mapper, sortedKeys(mapper)}
}

// reader turns the parts of an event's data into CEL's values, as an expression looks into them.
type reader struct {
	// charge is told of the work of reading.
	charge func(units int64)
	// number reads the text of a number. Filters and transformations have different rules for that.
	number func(text []byte) ref.Val
}

// NativeToValue implements [types.Adapter].
func (r *reader) NativeToValue(native any) ref.Val {
	part, isData := native.(*node)
	if !isData {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if part.value == nil {
		r.charge(1 + int64(len(part.text))/(4*textPerUnit))
		part.value = r.read(part.text)
	}
	return part.value
}

// read takes valid, compact JSON, and reads one level of it.
func (r *reader) read(text []byte) ref.Val {
	switch text[0] {
	case '{':
		members, keys := map[string]any{}, []ref.Val(nil)
		for rest := text[1:]; len(rest) > 1; {
			r.charge(2)
			name, after := cutValue(rest)
			member, key := new(node), unquote(name)
			if members[string(key)] == nil {
				keys = append(keys, key)
			}
			member.text, rest = cutValue(after)
			members[string(key)] = member
		}
		return &object{orderedMap{types.NewStringInterfaceMap(r, members), keys}, text, sizeOf(text)}
	case '[':
		var items []any
		for rest := text[1:]; len(rest) > 1; r.charge(1) {
			item := new(node)
			item.text, rest = cutValue(rest)
			items = append(items, item)
		}
		return &list{types.NewDynamicList(r, items), text, sizeOf(text)}
	case '"':
		return unquote(text)
	case 't', 'f':
		return types.Bool(text[0] == 't')
	case 'n':
		return types.NullValue
	}
	return r.number(text)
}

// sizeOf is at least the number of values in some JSON, plus one for every 16 bytes.
func sizeOf(text []byte) int64 {
	values := 1
	for _, mark := range []string{",", "[", "{"} {
		values += bytes.Count(text, []byte(mark))
	}
	return int64(values + len(text)/textPerUnit)
}

// cutValue returns the first value inside an object or a list, and what follows the mark that ends it.
func cutValue(text []byte) (value, rest []byte) {
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']', ',', ':':
			if depth == 0 {
				return text[:i], text[i+1:]
			} else if text[i] == '}' || text[i] == ']' {
				depth--
			}
		}
	}
}

func unquote(text []byte) types.String {
	plain, _ := jsontext.AppendUnquote(nil, text) // which replaces a lone surrogate
	return types.String(plain)
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // which replaces what is not UTF-8
	return dst
}

// appendJSON writes a map's keys in order. Its errors name what JSON cannot hold.
func appendJSON(dst []byte, value ref.Val) (_ []byte, err error) {
	switch value := value.(type) {
	case *object:
		return append(dst, value.text...), nil
	case *list:
		return append(dst, value.text...), nil
	case types.Null:
		return append(dst, "null"...), nil
	case types.Bool, types.Int, types.Uint:
		return append(dst, keyText(value)...), nil
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return nil, errors.New("a number that is not finite")
		}
		return jsontext.AppendFloat(dst, float64(value), 64), nil
	case types.String, types.Timestamp, types.Duration:
		return appendQuoted(dst, keyText(value)), nil
	case types.Bytes:
		return appendQuoted(dst, base64.StdEncoding.EncodeToString(value)), nil
	case *types.Optional:
		if value.HasValue() {
			return appendJSON(dst, value.GetValue())
		}
		return appendJSON(dst, types.NullValue)
	case traits.Mapper:
		dst = append(dst, '{')
		for i, key := range sortedKeys(value) {
			if dst, err = appendJSON(append(appendQuoted(comma(dst, i), keyText(key)), ':'), value.Get(key)); err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	case traits.Lister:
		dst = append(dst, '[')
		for i, items := 0, value.Iterator(); items.HasNext() == types.True; i++ {
			if dst, err = appendJSON(comma(dst, i), items.Next()); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	}
	return nil, errors.New("a " + value.Type().TypeName() + ", which JSON cannot hold")
}

func comma(dst []byte, place int) []byte {
	if place > 0 {
		return append(dst, ',')
	}
	return dst
}
