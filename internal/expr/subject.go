package expr

import (
	"cmp"
	"context"
	"errors"
	"regexp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

// Subject is an event as filters see it. Its data is decoded once, and only if one asks for it.
type Subject struct {
	event     *hook.Event
	variables map[string]any
	// trees has each version of the data that was asked for, by where its text starts.
	trees          map[*byte]any
	reads          meter
	spent, reading uint64
}

// NewSubject prepares an event for one filter or many, one at a time.
func NewSubject(event *hook.Event) *Subject {
	s := &Subject{event: event, trees: map[*byte]any{}, variables: map[string]any{"event.type": event.Type, "object": nil}}
	if !event.Object.IsZero() {
		s.variables["object"] = map[string]string{"type": event.Object.Type, "id": event.Object.ID}
	}
	return s
}

func (s *Subject) data(version string) any {
	data := s.event.In(version).Data
	if _, isRead := s.trees[&data[0]]; !isRead {
		s.trees[&data[0]] = strictjson.Tree(data)
	}
	return s.trees[&data[0]]
}

// meter counts the values, and the bytes, read from the data. CEL's own cost misses those that a comparison of two lists or maps reads.
type meter struct {
	count, limit uint64
	// sawUint is set once a number from 2⁶³ to 2⁶⁴ is read. With round, it is read as a double.
	sawUint, round bool
}

func (m *meter) NativeToValue(value any) ref.Val {
	text, _ := value.(string)
	if m.count += 1 + uint64(len(text))/bytesPerUnit; m.count > m.limit {
		tooCostly()
	}
	switch value := value.(type) {
	case map[string]any:
		return types.NewStringInterfaceMap(m, value)
	case []any:
		return types.NewDynamicList(m, value)
	case uint64:
		if m.sawUint = true; m.round {
			return types.Double(value)
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// Verdict is what a filter makes of an event.
type Verdict struct {
	Matches bool
	// Problem is why the filter gave neither true nor false, such as a missing field.
	Problem string
	// Err is set for any problem but a missing field. Unlike Problem it quotes none of the event, so it may be logged.
	Err error
	// TooCostly says that it Matches only because the filter passed its limit.
	TooCostly bool
}

// CEL's errors have no exported types, and may go on to quote the event.
var (
	missingField = regexp.MustCompile(`^(no such key|index out of bounds)`)
	knownCause   = regexp.MustCompile(`^(no such overload|unknown time zone|type conversion error|invalid RFC 3339 timestamp|error parsing regexp|[a-z ]+ (overflow|by zero))`)
)

func failed(matches bool, problem string) Verdict {
	return Verdict{Matches: matches, Problem: problem, Err: errors.New(problem)}
}

func unfiltered() Verdict {
	verdict := failed(true, "the filter costs too much on this event, which is sent unfiltered")
	verdict.TooCostly = true
	return verdict
}

func (s *Subject) evaluate(ctx context.Context, program cel.Program, version string, reads meter) (ref.Val, error) {
	s.reads = reads
	s.variables["data"] = func() ref.Val { return s.reads.NativeToValue(s.data(version)) } // CEL replaces this with its result
	result, details, err := program.ContextEval(ctx, s.variables)
	s.spent += max(s.reads.count, *cmp.Or(details.ActualCost(), new(uint64)))
	return result, err
}

// Judge lets an event through if looking at it costs too much: one too many is better than one lost.
// It sees the data in the API version given. The verdict means nothing if ctx has ended.
func (f *Filter) Judge(ctx context.Context, subject *Subject, version string) Verdict {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	program, reads := f.full, meter{limit: maxCost}
	if subject.spent > maxEventCost {
		program, reads.limit = f.small, smallCost
	}
	if subject.reading > maxEventReading && f.readingCost > smallCost {
		return unfiltered()
	}
	subject.reading += f.readingCost
	result, err := subject.evaluate(ctx, program, version, reads)
	// CEL has no arithmetic between a uint and a double, as in data.n / 2.0.
	if err != nil && subject.reads.sawUint && !missingField.MatchString(err.Error()) {
		reads.round = true
		result, err = subject.evaluate(ctx, program, version, reads)
	}
	switch _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); {
	case cancelled, errors.Is(err, interpreter.InterruptError{}):
		if !cancelled {
			subject.spent += maxEventCost
		}
		return unfiltered()
	case err != nil:
		verdict := Verdict{Problem: hook.Printable(err.Error(), hook.MaxNameBytes)}
		if !missingField.MatchString(verdict.Problem) {
			verdict.Err = errors.New(cmp.Or(knownCause.FindString(verdict.Problem), "the filter fails on this event; its preview says why"))
		}
		return verdict
	case result.Type() != types.BoolType:
		return failed(false, "the filter gives "+result.Type().TypeName()+", not true or false")
	}
	return Verdict{Matches: result == types.True}
}
