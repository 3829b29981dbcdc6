package strictjson

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Tree decodes JSON of any shape into maps, slices and plain values, for a schema to check. The text must be valid.
//
// A number becomes a float64. The exception is an integer that a float64 would round, such as a large id. It becomes
// an int64, or a uint64 if it is 2⁶³ or more.
func Tree(text []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()

	var tree any
	_ = decoder.Decode(&tree) // The caller has checked that the text is valid.
	return convertNumbers(tree)
}

// convertNumbers replaces every json.Number in a value. It changes maps and slices in place.
func convertNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = convertNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = convertNumbers(item)
		}
	case json.Number:
		return convertNumber(value)
	}
	return value
}

func convertNumber(text json.Number) any {
	number, _ := text.Float64() // A number that is out of range gives an infinity.
	if math.Abs(number) <= hook.MaxSafeInteger {
		return number
	}

	if signed, err := text.Int64(); err == nil {
		return signed
	}
	if unsigned, err := strconv.ParseUint(text.String(), 10, 64); err == nil {
		return unsigned
	}
	return max(-math.MaxFloat64, min(number, math.MaxFloat64)) // This replaces an infinity with the nearest number.
}
