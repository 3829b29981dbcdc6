// Package expr runs the CEL expressions of webhooks. A filter decides whether an event is sent to a webhook, and a
// transformation builds the request body.
//
// Both are written in one language and run on one runtime. An expression goes through these steps:
//
//  1. check.go parses it and checks its types.
//  2. program.go plans it, with the rules for numbers in number.go and for patterns in match.go.
//  3. meter.go adds hooks that count its work. price.go has the cost of each function.
//  4. run.go runs it on an event, and stops it at its limit. data.go parses the event's data on demand.
//  5. failure.go describes an error without quoting the event.
//
// filter.go and transform.go contain the differences: the variables, the size of the limit, and the result type.
package expr

import (
	"fmt"
	"sync"
	_ "time/tzdata" // An expression may name a time zone, and the machine may have no zone data.

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/ext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// These are the names of the variables.
const (
	// CEL has a built-in identifier "type". CEL looks up a name in the container first, so declaring "event.type" makes
	// "type" mean the event's type.
	container    = "event"
	typeVariable = container + ".type"

	objectVariable    = "object"
	dataVariable      = "data"
	idVariable        = "id"
	createdAtVariable = "created_at"
)

// maxNesting bounds the depth of an expression, and so the recursion of everything that walks it.
const maxNesting = 32

// language declares the functions, and the variables that every expression has.
var language = sync.OnceValues(func() (*cel.Env, error) {
	unlabelSharedErrors()

	return cel.NewEnv(
		cel.Container(container),
		cel.Variable(typeVariable, cel.StringType),
		cel.Variable(objectVariable, cel.DynType),
		cel.Variable(dataVariable, cel.DynType),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(maxNesting),

		// Pin the extension versions, so that a library upgrade cannot change the meaning of a saved expression, or add
		// a function that has no entry in price.go.
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(5)),
		ext.Lists(ext.ListsVersion(2)),
		ext.Encoders(ext.EncodersVersion(0)),
		ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)),
		ext.Bindings(ext.BindingsVersion(0)),

		cel.Function("json.encode", cel.Overload(
			"json_encode", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON),
		)),
		cel.Function(overloads.TypeConvertString, cel.Overload(
			overloads.DoubleToString, []*cel.Type{cel.DoubleType}, cel.StringType, cel.UnaryBinding(doubleToString),
		)),
		cel.Function(overloads.TypeConvertTimestamp, cel.Overload(
			"double_to_timestamp", []*cel.Type{cel.DoubleType}, cel.TimestampType, cel.UnaryBinding(doubleToTimestamp),
		)),
	)
})

// filterEnvironment is the CEL environment for filters. It does not declare id or created_at, because a filter runs
// before the event is stored, when they may not be set yet.
var filterEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return extendLanguage(cel.ParserExpressionSizeLimit(hook.MaxFilterBytes))
})

var transformEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return extendLanguage(
		cel.ParserExpressionSizeLimit(hook.MaxTransformBytes),
		cel.Variable(idVariable, cel.StringType),
		cel.Variable(createdAtVariable, cel.TimestampType),
	)
})

func extendLanguage(options ...cel.EnvOption) (*cel.Env, error) {
	env, err := language()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	return env.Extend(options...)
}
