package expr

import (
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// This file has the rules for numbers:
//
//   - A whole number that fits in 64 bits is exact. Any other number is a double, whether it is read or computed.
//   - Arithmetic may mix the types, because a price in the data is sometimes 60 and sometimes 59.9.
//   - string() writes a number as JSON does.

// parseNumber reads a number in the event's data.
func parseNumber(text []byte) ref.Val {
	signed, err := strconv.ParseInt(string(text), 10, 64)
	if err == nil {
		return types.Int(signed)
	}
	unsigned, err := strconv.ParseUint(string(text), 10, 64)
	if err == nil {
		return types.Uint(unsigned)
	}
	number, _ := strconv.ParseFloat(string(text), 64) // A number that is out of range becomes infinite.
	return types.Double(number)
}

func isNumber(value ref.Val) bool {
	switch value.(type) {
	case types.Int, types.Uint, types.Double:
		return true
	}
	return false
}

func toDouble(number ref.Val) ref.Val {
	return number.ConvertToType(types.DoubleType)
}

// doubleToString writes 1234567.5 as JSON does. CEL's own string() writes 1.2345675e+06.
func doubleToString(value ref.Val) ref.Val {
	// Outside this range JSON uses an exponent too.
	const smallestPlain, firstTooLarge = 1e-6, 1e21

	number, isDouble := value.(types.Double)
	magnitude := math.Abs(float64(number))
	if isDouble && magnitude >= smallestPlain && magnitude < firstTooLarge {
		return types.String(strconv.FormatFloat(float64(number), 'f', -1, 64))
	}
	return value.ConvertToType(types.StringType)
}

// doubleToTimestamp is timestamp() for seconds since 1970 with a fraction. CEL has it only for whole seconds.
func doubleToTimestamp(value ref.Val) ref.Val {
	seconds, fraction := math.Modf(float64(value.(types.Double)))
	converted := types.Double(seconds).ConvertToType(types.IntType).ConvertToType(types.TimestampType)
	whole, isInRange := converted.(types.Timestamp)
	if !isInRange {
		return types.NewErr(timestampOverflow)
	}

	// For current dates, a double is precise only to about a microsecond.
	microseconds := math.Round(fraction * 1e6)
	return whole.Add(types.Duration{Duration: time.Duration(microseconds) * time.Microsecond})
}

// replaceArithmetic is a decorator that replaces CEL's arithmetic with the rules at the top of this file.
func replaceArithmetic(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall {
		return node, nil
	}

	operator := call.Function()
	switch operator {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		return interpreter.NewCall(call.ID(), operator, "", call.Args(), func(operands ...ref.Val) ref.Val {
			return calculate(operator, operands[0], operands[1])
		}), nil
	case operators.Negate:
		return interpreter.NewCall(call.ID(), operator, "", call.Args(), func(operands ...ref.Val) ref.Val {
			return negate(operands[0])
		}), nil
	}
	return node, nil
}

func calculate(operator string, left, right ref.Val) ref.Val {
	if !isNumber(left) || !isNumber(right) {
		return applyOperator(operator, left, right)
	}

	if left.Type() != types.DoubleType && right.Type() != types.DoubleType {
		exact := calculateWhole(operator, left, right)
		isDivisionByZero := operator == operators.Divide && right.Equal(types.IntZero) == types.True
		if !types.IsError(exact) || isDivisionByZero {
			return exact
		}
	}
	return applyOperator(operator, toDouble(left), toDouble(right))
}

// calculateWhole applies an operator to two integers. It converts an int and a uint to two uints. It returns an error
// value if an operand or the result is out of range.
func calculateWhole(operator string, left, right ref.Val) ref.Val {
	if left.Type() != right.Type() {
		left = left.ConvertToType(types.UintType)
		right = right.ConvertToType(types.UintType)
	}
	return applyOperator(operator, left, right)
}

// applyOperator is CEL's own arithmetic, which also joins text and lists, and works on times.
func applyOperator(operator string, left, right ref.Val) ref.Val {
	switch operator {
	case operators.Add:
		if adder, ok := left.(traits.Adder); ok {
			return adder.Add(right)
		}
	case operators.Subtract:
		if subtractor, ok := left.(traits.Subtractor); ok {
			return subtractor.Subtract(right)
		}
	case operators.Multiply:
		if multiplier, ok := left.(traits.Multiplier); ok {
			return multiplier.Multiply(right)
		}
	case operators.Divide:
		if divider, ok := left.(traits.Divider); ok {
			return divider.Divide(right)
		}
	}
	return types.MaybeNoSuchOverloadErr(left)
}

func negate(value ref.Val) ref.Val {
	switch value := value.(type) {
	case types.Int:
		return calculate(operators.Subtract, types.IntZero, value)
	case types.Uint:
		return -types.Double(value)
	case types.Double:
		return -value
	case types.Duration:
		return value.Negate()
	}
	return types.MaybeNoSuchOverloadErr(value)
}
