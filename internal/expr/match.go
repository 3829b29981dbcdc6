package expr

import (
	"strings"

	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

const (
	// instructionsPerStep is how many regexp instructions count as one step. It assumes typical speed, because few
	// matches come near the worst case.
	instructionsPerStep = 25
	// instructionsPerTick is like instructionsPerStep, but sets the interval between checkpoints during a match. It
	// assumes the worst case.
	instructionsPerTick = 4
	// maxInstructionsAtOnce is the most work that a match may do without checkpoints. It takes a few milliseconds.
	maxInstructionsAtOnce = 400_000

	// compileSteps computes the cost of compiling a pattern from each of these two rates, and uses the larger cost.
	stepsPerPatternByte = 8
	parseWorkPerStep    = 10
)

// matchSteps is the price of a match, which may run each instruction of the pattern at each byte of the text.
func matchSteps(instructions int64, textBytes int) int64 {
	return instructions * int64(textBytes) / instructionsPerStep
}

func compileSteps(source string) int64 {
	return int64(max(stepsPerPatternByte*len(source), parseWork(source)/parseWorkPerStep))
}

// replaceMatches is a decorator that puts a [matchNode] in place of CEL's own matches().
func replaceMatches(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || call.Function() != overloads.Matches {
		return node, nil
	}
	return &matchNode{id: call.ID(), text: call.Args()[0], source: call.Args()[1]}, nil
}

// matchNode implements a call of matches(). It limits the pattern's size, charges for the match before running it, and
// can stop at a checkpoint.
type matchNode struct {
	id     int64
	text   interpreter.InterpretableV2
	source interpreter.InterpretableV2
}

// usedPattern is the pattern that a call used last. A run keeps it, because the shared cache may drop it at any time.
type usedPattern struct {
	source  string
	pattern *pattern
}

// ID implements [interpreter.InterpretableV2].
func (n *matchNode) ID() int64 {
	return n.id
}

// Eval implements [interpreter.InterpretableV2].
func (n *matchNode) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, n.Exec)
}

// Exec implements [interpreter.InterpretableV2].
func (n *matchNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	textValue := n.text.Exec(frame)
	if types.IsError(textValue) {
		return textValue
	}
	sourceValue := n.source.Exec(frame)
	if types.IsError(sourceValue) {
		return sourceValue
	}

	text, isText := textValue.(types.String)
	source, isPattern := sourceValue.(types.String)
	if !isText || !isPattern {
		return types.NewErrWithNodeID(n.id, noSuchOverload)
	}

	r := runOf(frame)
	pattern := n.patternFor(r, source)
	if pattern.err != nil {
		return types.LabelErrNode(n.id, types.WrapErr(pattern.err))
	}
	return types.Bool(r.match(pattern, string(text)))
}

// patternFor returns the compiled pattern for source. It charges for compiling even if the shared cache has the
// pattern, so that the result does not depend on the cache.
func (n *matchNode) patternFor(r *run, source types.String) *pattern {
	if _, isLiteral := n.source.(interpreter.InterpretableConst); !isLiteral {
		r.charge(textSteps(source))
	}
	last, wasUsed := r.patterns[n.id]
	if wasUsed && last.source == string(source) {
		return last.pattern
	}

	r.charge(compileSteps(string(source)))
	compiled := patternOf(string(source))
	if r.patterns == nil {
		r.patterns = map[int64]usedPattern{}
	}
	r.patterns[n.id] = usedPattern{source: string(source), pattern: compiled}
	return compiled
}

func (r *run) match(pattern *pattern, text string) bool {
	r.charge(matchSteps(pattern.instructions, len(text)))

	// A match on a string is quicker than a match on a reader, but nothing can interrupt it.
	if pattern.instructions*int64(len(text)) <= maxInstructionsAtOnce {
		return pattern.compiled.MatchString(text)
	}
	return pattern.compiled.MatchReader(&tickingReader{
		text:         strings.NewReader(text),
		run:          r,
		ticksPerRune: 1 + pattern.instructions/instructionsPerTick,
	})
}

// tickingReader calls [run.tick] for each rune that is read, so that a long match reaches the run's checkpoint.
type tickingReader struct {
	text         *strings.Reader
	run          *run
	ticksPerRune int64
}

// ReadRune implements [io.RuneReader].
func (r *tickingReader) ReadRune() (letter rune, size int, err error) {
	r.run.tick(r.ticksPerRune)
	return r.text.ReadRune()
}
