package filter

import (
	"cmp"
	"errors"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

// Subject is an event as filters see it. Its data is decoded once, and only if one asks for it.
type Subject struct {
	variables map[string]any
	reads     meter
	spent     uint64
}

// NewSubject prepares an event for one filter or many, one at a time.
func NewSubject(event *hook.Event) *Subject {
	s := &Subject{variables: map[string]any{"event.type": event.Type, "object": nil}}
	s.variables["data"] = sync.OnceValue(func() any { return s.reads.NativeToValue(strictjson.Tree(event.Data)) })
	if !event.Object.IsZero() {
		s.variables["object"] = map[string]string{"type": event.Object.Type, "id": event.Object.ID}
	}
	return s
}

// meter counts the values read from the data. CEL's own cost misses those that a comparison of two lists or maps reads.
type meter struct{ count, limit uint64 }

func (m *meter) NativeToValue(value any) ref.Val {
	if m.count++; m.count > m.limit {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded}) // as CEL does, and Eval recovers
	}
	switch value := value.(type) {
	case map[string]any:
		return types.NewStringInterfaceMap(m, value)
	case []any:
		return types.NewDynamicList(m, value)
	default:
		return types.DefaultTypeAdapter.NativeToValue(value)
	}
}

// Verdict is what a filter makes of an event.
type Verdict struct {
	Matches bool
	// Problem is why the filter gave neither true nor false, such as a missing field.
	Problem string
}

// Judge lets an event through if looking at it costs too much: one too many is better than one lost.
func (f *Filter) Judge(subject *Subject) Verdict {
	program := f.full
	if subject.reads = (meter{limit: maxCost}); subject.spent > maxEventCost {
		program, subject.reads.limit = f.small, smallCost
	}
	result, details, err := program.Eval(subject.variables)
	subject.spent += max(subject.reads.count, *cmp.Or(details.ActualCost(), new(uint64)))
	switch _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); {
	case cancelled:
		return Verdict{Matches: true, Problem: "the filter costs too much on this event, which is sent unfiltered"}
	case err != nil:
		return Verdict{Problem: hook.Printable(err.Error(), hook.MaxNameBytes)}
	case result.Type() != types.BoolType:
		return Verdict{Problem: "the filter gives " + result.Type().TypeName() + ", not true or false"}
	}
	return Verdict{Matches: result == types.True}
}
