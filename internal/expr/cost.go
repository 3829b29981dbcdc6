package expr

import (
	"slices"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// Costs are in CEL's units, of which a comparison takes about three.
const (
	maxCost = 10_000
	// Once the filters that look at one event have cost maxEventCost, each further one may cost smallCost.
	maxEventCost, smallCost = 50_000, 300
	// maxEventReading is for reading those filters' written patterns. It is about as many as the cache of patterns holds.
	maxEventReading = 150_000
	// CEL charges the same for the size of any text, and for a pattern by how it is written. Time goes by these instead.
	bytesPerUnit, regexStepsPerUnit = 256, 25
	// deadline is for whatever the cost overlooks. It is long, so that a busy machine alone does not reach it.
	deadline = 250 * time.Millisecond
)

// tooCostly ends an evaluation as CEL does, and Eval recovers.
func tooCostly() { panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded}) }

func limitedTo(cost uint64) []cel.ProgramOption {
	return []cel.ProgramOption{cel.CostLimit(cost), cel.CostTracking(byteCosts{}), cel.InterruptCheckFrequency(4), cel.CustomDecoratorV2(matchesWithin(cost))}
}

type byteCosts struct{}

var readsWholeText = []string{
	overloads.Size, overloads.TypeConvertInt, overloads.TypeConvertUint, overloads.TypeConvertDouble,
	overloads.TypeConvertBool, overloads.TypeConvertTimestamp, overloads.TypeConvertDuration,
}

// CallCost leaves to CEL the calls whose cost it knows. It knows none where a value from the data left the overload open.
func (byteCosts) CallCost(function, overload string, args []ref.Val, _ ref.Val) *uint64 {
	if function == overloads.Matches {
		if text, source, ok := matchOperands(args); ok {
			return new(matchCost(overload, text, source, maxCost))
		}
	}
	if overload != "" && !slices.Contains(readsWholeText, function) {
		return nil
	}
	cost := uint64(1)
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			cost += uint64(len(arg)) / bytesPerUnit
		case types.Bytes:
			cost += uint64(len(arg)) / bytesPerUnit
		}
	}
	return &cost
}
