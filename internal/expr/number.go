package expr

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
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

// exactNumber reads a number for a transformation, to which a whole number is an int.
func exactNumber(text []byte) ref.Val {
	if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return types.Int(whole)
	}
	if whole, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return types.Uint(whole)
	}
	number, _ := strconv.ParseFloat(string(text), 64) // infinite if out of range
	return types.Double(number)
}

// filterNumber reads a number for a filter. It is a double, unless a double would round it, as it would a long id.
func filterNumber(text []byte) ref.Val {
	number, _ := strconv.ParseFloat(string(text), 64) // infinite if out of range
	if math.Abs(number) > hook.MaxSafeInteger {
		exact := exactNumber(text)
		if exact.Type() != types.DoubleType {
			return exact
		}
	}
	return types.Double(max(-math.MaxFloat64, min(number, math.MaxFloat64)))
}

// roundedNumber is [filterNumber] with a double in place of a uint.
func roundedNumber(text []byte) ref.Val {
	number := filterNumber(text)
	if number.Type() == types.UintType {
		return number.ConvertToType(types.DoubleType)
	}
	return number
}

// epochSeconds is timestamp() for a double. CEL has it only for an int, and a filter reads numbers as doubles.
func epochSeconds(value ref.Val) ref.Val {
	seconds, fraction := math.Modf(float64(value.(types.Double)))
	converted := types.Double(seconds).ConvertToType(types.IntType).ConvertToType(types.TimestampType)
	whole, isInRange := converted.(types.Timestamp)
	if !isInRange {
		return types.NewErr("timestamp overflow: the number must be seconds since 1970, not milliseconds")
	}
	// At present dates a double has no digits finer than a microsecond.
	rest := time.Duration(math.Round(fraction*1e6)) * time.Microsecond
	return whole.Add(types.Duration{Duration: rest})
}

// mixNumbers lets arithmetic take a whole number beside one with a fraction, since a price in the data is sometimes 60 and sometimes 59.9.
func mixNumbers(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || !slices.Contains([]string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide}, call.Function()) {
		return node, nil
	}
	function := call.Function()
	return interpreter.NewCall(call.ID(), function, "", call.Args(), func(args ...ref.Val) ref.Val {
		left, right := args[0], args[1]
		if isNumber(left) && isNumber(right) && left.Type() != right.Type() {
			wider := types.UintType
			if left.Type() == types.DoubleType || right.Type() == types.DoubleType {
				wider = types.DoubleType
			}
			left, right = left.ConvertToType(wider), right.ConvertToType(wider)
		}
		if operand, ok := left.(traits.Adder); ok && function == operators.Add {
			return operand.Add(right)
		} else if operand, ok := left.(traits.Subtractor); ok && function == operators.Subtract {
			return operand.Subtract(right)
		} else if operand, ok := left.(traits.Multiplier); ok && function == operators.Multiply {
			return operand.Multiply(right)
		} else if operand, ok := left.(traits.Divider); ok && function == operators.Divide {
			return operand.Divide(right)
		}
		return types.MaybeNoSuchOverloadErr(left)
	}), nil
}

func isNumber(value ref.Val) bool {
	return value.Type() == types.IntType || value.Type() == types.UintType || value.Type() == types.DoubleType
}
