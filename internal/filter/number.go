package filter

import (
	"math"
	"regexp"
	"strconv"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// plainNumbers has string() write 1234567 as JSON does. CEL's own gives 1.234567e+06.
var plainNumbers = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Function(overloads.TypeConvertString,
		cel.Overload(overloads.DoubleToString, []*cel.Type{cel.DoubleType}, cel.StringType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			if number, ok := value.(types.Double); ok && math.Abs(float64(number)) >= 1e-6 && math.Abs(float64(number)) < 1e21 {
				return types.String(strconv.FormatFloat(float64(number), 'f', -1, 64))
			}
			return value.ConvertToType(types.StringType)
		}))))
})

var exponentText = regexp.MustCompile(`["']-?\d(\.\d+)?e[+-]\d\d["']`)

// environmentFor leaves CEL's own string() to a filter that was written to expect it.
func environmentFor(expression string) (*cel.Env, error) {
	if exponentText.MatchString(expression) {
		return environment()
	}
	return plainNumbers()
}
