// Package filter decides, by a webhook's CEL expression, whether an event is owed to it.
package filter

import (
	"errors"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

// Costs are in CEL's units, of which a comparison takes about three.
const (
	maxCost = 10_000
	// maxEventCost is for all the filters that look at one event.
	maxEventCost = 50_000
	maxRegexSize = 500
)

// CEL has a "type" of its own, which a name in the container goes before.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Container("event"), cel.Variable("event.type", cel.StringType), cel.Variable("object", cel.DynType), cel.Variable("data", cel.DynType),
		cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(32), cel.ParserExpressionSizeLimit(hook.MaxFilterBytes), cel.RegexProgramSizeLimit(maxRegexSize))
})

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct{ program cel.Program }

// Compile refuses an expression that is not valid, and says where.
func Compile(expression string) (*Filter, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, hook.Invalid("filter", "at line %d, column %d: %s", max(1, first.Location.Line()), max(0, first.Location.Column())+1,
			hook.Printable(strings.TrimSuffix(first.Message, " (in container 'event')"), hook.MaxNameBytes))
	}
	if gives := tree.OutputType(); !gives.IsAssignableType(cel.BoolType) {
		return nil, hook.Invalid("filter", "at line 1, column 1: gives %s, and must give true or false", gives)
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	if err != nil {
		return nil, hook.Invalid("filter", "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	return &Filter{program}, nil
}

// Subject is an event as filters see it. Its data is decoded once, and only if one asks for it.
type Subject struct {
	variables map[string]any
	spent     uint64
}

// NewSubject prepares an event for one filter or many.
func NewSubject(event *hook.Event) *Subject {
	variables := map[string]any{"event.type": event.Type, "object": nil, "data": sync.OnceValue(func() any { return strictjson.Tree(event.Data) })}
	if !event.Object.IsZero() {
		variables["object"] = map[string]string{"type": event.Object.Type, "id": event.Object.ID}
	}
	return &Subject{variables: variables}
}

// Verdict is what a filter makes of an event.
type Verdict struct {
	Matches bool
	// Problem is why the filter gave neither true nor false, such as a missing field.
	Problem string
}

// Judge lets an event through if looking at it costs too much: one too many is better than one lost.
func (f *Filter) Judge(subject *Subject) Verdict {
	tooCostly := Verdict{Matches: true, Problem: "the filter costs too much on this event, which is sent unfiltered"}
	if subject.spent > maxEventCost {
		return tooCostly
	}
	result, details, err := f.program.Eval(subject.variables)
	if cost := details.ActualCost(); cost != nil {
		subject.spent += *cost
	}
	switch _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); {
	case cancelled:
		return tooCostly
	case err != nil:
		return Verdict{Problem: hook.Printable(err.Error(), hook.MaxNameBytes)}
	case result.Type() != types.BoolType:
		return Verdict{Problem: "the filter gives " + result.Type().TypeName() + ", not true or false"}
	}
	return Verdict{Matches: result == types.True}
}
