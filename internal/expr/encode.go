package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// encodeJSON implements the CEL function json.encode.
func encodeJSON(value ref.Val) ref.Val {
	text, err := appendJSON(nil, value)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

// appendJSON appends a value as JSON. If JSON cannot represent the value, the error describes its kind without quoting
// it.
func appendJSON(dst []byte, value ref.Val) ([]byte, error) {
	text, isData := publishedText(value)
	if isData {
		return append(dst, text...), nil
	}

	switch value := value.(type) {
	case types.Null:
		return append(dst, "null"...), nil
	case types.Bool, types.Int, types.Uint:
		return append(dst, textOf(value)...), nil
	case types.Double:
		number := float64(value)
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, errors.New("a number that is not finite")
		}
		return jsontext.AppendFloat(dst, number, 64), nil
	case types.String, types.Timestamp, types.Duration:
		return appendQuoted(dst, textOf(value)), nil
	case types.Bytes:
		return appendQuoted(dst, base64.StdEncoding.EncodeToString(value)), nil
	case *types.Optional:
		if !value.HasValue() {
			return appendJSON(dst, types.NullValue)
		}
		return appendJSON(dst, value.GetValue())
	case traits.Mapper:
		return appendObject(dst, value)
	case traits.Lister:
		return appendList(dst, value)
	}
	return nil, fmt.Errorf("a %s, which JSON cannot hold", value.Type().TypeName())
}

// appendObject sorts the keys, so that the same map always gives the same bytes.
func appendObject(dst []byte, entries traits.Mapper) ([]byte, error) {
	dst = append(dst, '{')
	for i, key := range sortedKeys(entries) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendQuoted(dst, textOf(key))
		dst = append(dst, ':')

		var err error
		dst, err = appendJSON(dst, entries.Get(key))
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func appendList(dst []byte, list traits.Lister) ([]byte, error) {
	dst = append(dst, '[')
	for i := range listLength(list) {
		if i > 0 {
			dst = append(dst, ',')
		}

		var err error
		dst, err = appendJSON(dst, list.Get(types.Int(i)))
		if err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // The error only reports that invalid UTF-8 was replaced.
	return dst
}
