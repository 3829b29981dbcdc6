package strictjson

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Tree decodes valid JSON of no known shape, for filters and schemas to look at. Numbers
// are float64, but for whole ones that a float64 would round, such as ids, which are int64, or uint64 from 2⁶³.
func Tree(text []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree) // it is valid
	return withNumbers(tree)
}

func withNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = withNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = withNumbers(item)
		}
	case json.Number:
		number, _ := value.Float64() // infinite if out of range
		if math.Abs(number) > hook.MaxSafeInteger {
			if whole, err := value.Int64(); err == nil {
				return whole
			}
			if whole, err := strconv.ParseUint(value.String(), 10, 64); err == nil {
				return whole
			}
		}
		return max(-math.MaxFloat64, min(number, math.MaxFloat64))
	}
	return value
}
