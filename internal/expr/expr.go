// Package expr runs the CEL expressions of webhooks. A filter decides whether an event is owed to a webhook,
// and a transformation makes the body that is sent.
//
// Both are written in one language and run on one runtime. An expression goes through these steps:
//
//  1. check.go parses it and checks its types.
//  2. program.go plans it, with the rules for numbers in number.go and for patterns in match.go.
//  3. meter.go attaches to its nodes the functions that count its work, at the prices in price.go.
//  4. run.go runs it on an event, and stops it at its limit. data.go reads the parts of the event that it asks for.
//  5. failure.go describes an error without quoting the event.
//
// filter.go and transform.go hold what differs: the variables, the size of the limit, and the kind of result.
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
	// CEL has a "type" of its own. A name inside the container is looked up first, so "type" finds the event's type.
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

		// The versions are fixed, so that a saved expression keeps its meaning and no function arrives without a price.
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

// filterEnvironment has no id and no created_at. A filter runs before the event is stored, when it may have neither.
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
