package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"sync/atomic"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Costs are in CEL's units, of which a comparison takes about three.
const (
	maxCost = 10_000
	// Once the filters that look at one event have cost maxEventCost, each further one may cost smallCost.
	maxEventCost, smallCost = 50_000, 300
	// CEL charges the same for the size of any text, and for a pattern by how it is written. Time goes by these instead.
	bytesPerUnit, regexStepsPerUnit = 256, 25
	maxRegexSize                    = 500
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
		if text, pattern, ok := matchOperands(args); ok {
			return new(pattern.costOn(text))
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

type pattern struct {
	compiled *regexp.Regexp
	size     int
	err      error
}

var patterns, _ = lru.New[string, *pattern](4096) // which fails only for a size below 1

func patternOf(source string) *pattern {
	known, found := patterns.Get(source)
	if found {
		return known
	}
	known = new(pattern)
	if known.size, known.err = types.RegexProgramSize(source); known.err == nil && known.size <= maxRegexSize {
		known.compiled, known.err = regexp.Compile(source)
	}
	if len(source) > hook.MaxFilterBytes {
		return known
	}
	if weight := known.weigh(); patternsWeight.Add(weight) > maxPatternsWeight {
		patterns.Purge()
		patternsWeight.Store(weight)
	}
	patterns.Add(source, known)
	return known
}

// patternsWeight is about the bytes that have gone into the cache since it was last emptied. One pattern of many Unicode classes takes megabytes.
var patternsWeight atomic.Int64

const maxPatternsWeight = 16 << 20

func (p *pattern) weigh() int64 {
	const bytesPerStep, bytesPerRune = 64, 8
	weight := int64(hook.MaxFilterBytes)
	if p.compiled == nil {
		return weight
	}
	parsed, _ := syntax.Parse(p.compiled.String(), syntax.Perl) // as it has been once
	program, _ := syntax.Compile(parsed.Simplify())
	for _, step := range program.Inst {
		weight += bytesPerStep + bytesPerRune*int64(len(step.Rune))
	}
	return weight
}

func (p *pattern) costOn(text string) uint64 { return 1 + uint64(len(text)*p.size/regexStepsPerUnit) }

func matchOperands(args []ref.Val) (text string, _ *pattern, ok bool) {
	subject, isText := args[0].(types.String)
	source, isPattern := args[len(args)-1].(types.String)
	if !isText || !isPattern {
		return "", nil, false
	}
	return string(subject), patternOf(string(source)), true
}

// matchesWithin refuses a match that would pass the limit by itself. CEL would run it first, and charge afterwards.
func matchesWithin(limit uint64) interpreter.InterpretableDecoratorV2 {
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, isCall := node.(interpreter.InterpretableCall)
		if !isCall || call.Function() != overloads.Matches {
			return node, nil
		}
		if constant, ok := call.Args()[1].(interpreter.InterpretableConst); ok {
			if source, ok := constant.Value().(types.String); ok && patternOf(string(source)).err != nil {
				return nil, patternOf(string(source)).err
			}
		}
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			text, pattern, ok := matchOperands(args)
			switch {
			case !ok:
				return types.NoSuchOverloadErr()
			case pattern.err != nil:
				return types.WrapErr(pattern.err)
			case pattern.compiled == nil, pattern.costOn(text) > limit:
				tooCostly()
			}
			return types.Bool(pattern.compiled.MatchString(text))
		}), nil
	}
}
