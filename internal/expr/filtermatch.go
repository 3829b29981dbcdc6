package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// matchSteps is the most that a match can take: every step of the pattern, at every byte of the text.
func matchSteps(patternSize int64, textBytes int) int64 {
	const patternStepsPerStep = 4
	return patternSize * int64(textBytes) / patternStepsPerStep
}

// patternSizeOf returns the size of a match's pattern. A pattern that is computed may have the largest size.
func patternSizeOf(match ast.CallExpr) int64 {
	operands := match.Args()
	source, isWritten := operands[len(operands)-1].AsLiteral().(types.String)
	if !isWritten {
		return maxRegexSize
	}
	return int64(patternOf(string(source)).size)
}

// meterMatches replaces CEL's matches() in a filter by one that is charged for first, and can be interrupted.
func meterMatches(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || call.Function() != overloads.Matches {
		return node, nil
	}
	return &filterMatch{id: call.ID(), text: call.Args()[0], source: call.Args()[1]}, nil
}

type filterMatch struct {
	id           int64
	text, source interpreter.InterpretableV2
}

// usedPattern is the pattern that a call used last. A run keeps it, since the shared cache may drop it at any time.
type usedPattern struct {
	source string
	*pattern
}

func (m *filterMatch) ID() int64 { return m.id }

func (m *filterMatch) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}

func (m *filterMatch) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	operands := []ref.Val{m.text.Exec(frame), m.source.Exec(frame)}
	for _, operand := range operands {
		if types.IsError(operand) {
			return operand
		}
	}
	text, source, areText := matchOperands(operands)
	if !areText {
		return types.NewErrWithNodeID(m.id, "no such overload")
	}

	variable, _ := frame.ResolveName(evaluationName)
	run := variable.(*filterRun)
	pattern := m.patternFor(run, source)
	if pattern.err != nil {
		return types.LabelErrNode(m.id, types.WrapErr(pattern.err))
	}

	// A match on a string is quicker than one on a reader, but nothing can interrupt it. This many steps take some milliseconds.
	const mostUninterrupted = 100_000
	steps := matchSteps(int64(pattern.size), len(text))
	run.charge(steps)
	if steps <= mostUninterrupted {
		return types.Bool(pattern.compiled.MatchString(text))
	}
	ticking := &tickingReader{text: strings.NewReader(text), run: run, steps: 1 + matchSteps(int64(pattern.size), 1)}
	return types.Bool(pattern.compiled.MatchReader(ticking))
}

// patternFor charges for a computed pattern whether or not the shared cache has it, so the cache changes no verdict.
func (m *filterMatch) patternFor(run *filterRun, source string) *pattern {
	_, isWritten := m.source.(interpreter.InterpretableConst)
	if !isWritten {
		run.charge(weighText(types.String(source)))
	}
	last := run.patterns[m.id]
	if last.pattern != nil && last.source == source {
		return last.pattern
	}

	if !isWritten {
		const parseWorkPerStep = 4
		run.charge(int64(parseWork(source)/parseWorkPerStep + maxRegexSize))
	}
	if run.patterns == nil {
		run.patterns = map[int64]usedPattern{}
	}
	run.patterns[m.id] = usedPattern{source, patternOf(source)}
	return run.patterns[m.id].pattern
}

// tickingReader reaches the run's checkpoint from inside a long match.
type tickingReader struct {
	text *strings.Reader
	run  *filterRun
	// steps is for each character.
	steps int64
}

func (r *tickingReader) ReadRune() (letter rune, size int, err error) {
	r.run.tick(r.steps)
	return r.text.ReadRune()
}
