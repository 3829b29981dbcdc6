package expr

import (
	"errors"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Filter is a compiled filter. It is safe for concurrent use.
type Filter struct {
	program *program
	limit   filterLimit
}

// FilterResult is the result of running a filter on an event. At most one of Matches, MissingField and Cause is set.
type FilterResult struct {
	Matches bool
	// MissingField is set if the filter reads a field that the event lacks, which is an ordinary mismatch.
	// It names the field as the filter does, such as data.customer.country.
	MissingField string
	// Cause is set if the filter failed.
	// Neither Cause nor MissingField quotes the event, so both may be stored, logged and mailed.
	Cause string
	// TooCostly is true if the filter failed by exceeding a limit.
	TooCostly bool
	// Problem is CEL's own message for a missing field or a failure.
	// It may quote the event, so only the preview shows it.
	Problem string
}

// CompileFilter compiles a filter. If the filter is not valid, the error gives the line and the column.
func CompileFilter(source string) (*Filter, error) {
	const field = "filter"

	env, err := filterEnvironment()
	if err != nil {
		return nil, err
	}
	resultType, err := check(env, field, source)
	if err != nil {
		return nil, err
	}
	if !resultType.IsAssignableType(cel.BoolType) {
		return nil, hook.Invalid(field, "at line 1, column 1: gives %s, and must give true or false", resultType)
	}

	program, err := plan(env, source)
	if err != nil {
		return nil, hook.Invalid(field, "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	return &Filter{program: program, limit: newFilterLimit(program.tree)}, nil
}

// InvalidFilter returns the result for a stored filter that [CompileFilter] rejects. That can happen if a limit was
// lowered after the filter was saved.
func InvalidFilter(compileErr error) FilterResult {
	reason := strings.TrimPrefix(compileErr.Error(), "filter: ")
	cause := hook.Printable("the filter is no longer valid: "+reason, hook.MaxNameBytes)
	return FilterResult{Cause: cause, Problem: cause}
}

// Judge runs the filter on the subject's data for the given API version. The result depends only on the filter and that
// data.
//
// Unless checkpoint is nil, Judge calls it several times a millisecond. The caller may wait there to let other
// work run. If checkpoint returns an error, Judge stops and returns that error, and there is no result.
func (f *Filter) Judge(subject *Subject, version string, checkpoint func() error) (FilterResult, error) {
	data := subject.dataIn(version)
	subject.running = &run{
		event:      subject.event,
		data:       &data.eventData,
		stepsLeft:  f.limit.stepsFor(data),
		bytesLimit: maxBuiltBytes,
		checkpoint: checkpoint,
	}

	value, err := subject.running.evaluate(f.program)
	switch {
	case errors.Is(err, errTooManySteps):
		return tooCostly("it reads the event many times over, as a loop inside a loop does"), nil
	case errors.Is(err, errTooMuchBuilt):
		return tooCostly("it builds more than 64 MiB of lists, maps and text"), nil
	case subject.running.stopped != nil:
		return FilterResult{}, err
	case err != nil:
		return resultOf(f.program.explain(err)), nil
	case value.Type() != types.BoolType:
		cause := "the filter gives " + value.Type().TypeName() + ", not true or false"
		return FilterResult{Cause: cause, Problem: cause}, nil
	}
	return FilterResult{Matches: value == types.True}, nil
}

func tooCostly(reason string) FilterResult {
	cause := "the filter exceeds its limit: " + reason
	return FilterResult{Cause: cause, Problem: cause, TooCostly: true}
}

func resultOf(failed failure) FilterResult {
	if failed.missingField != "" {
		return FilterResult{MissingField: failed.missingField, Problem: failed.detail}
	}
	return FilterResult{Cause: "the filter fails" + failed.place + ": " + failed.cause, Problem: failed.detail}
}
