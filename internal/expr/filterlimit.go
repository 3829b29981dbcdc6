package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A filter's limit is not a constant. No constant lets every filter pass once over 1 MiB and also stops a runaway
// filter early on a small event. So a filter may run each of its nodes twice for each value in the event.
// One pass cannot exceed that, and a loop inside a loop over a long list soon does.
const (
	// baseSteps lets a filter do whatever it likes with a small event.
	baseSteps = 100_000
	// allowedPasses leaves room for calls that are charged both as a node and for their operands.
	allowedPasses = 2
	// maxStepsPerValue is the most nodes that a filter can have, which is one for each byte.
	maxStepsPerValue = hook.MaxFilterBytes
	// allowedInstructions lets two of the largest patterns read the whole event.
	allowedInstructions = 2 * maxPatternInstructions
)

// filterLimit is the part of a filter's limit that depends on the filter.
type filterLimit struct {
	// stepsPerValue is how many steps the filter may need for one value of the event.
	stepsPerValue int64
	// instructions is the size of the filter's patterns together.
	instructions int64
	// splitsText is true if the filter can make a value of each byte of a text, or work on each byte separately.
	splitsText bool
}

func newFilterLimit(tree *ast.AST) filterLimit {
	var limit filterLimit
	limit.add(ast.NavigateAST(tree), 1)
	limit.stepsPerValue = min(limit.stepsPerValue, maxStepsPerValue)
	limit.instructions = min(limit.instructions, allowedInstructions)
	return limit
}

// stepsFor returns how many steps the filter may take on some data.
func (l filterLimit) stepsFor(data *sharedData) int64 {
	textBytes := len(data.root.text)
	values := data.size
	if l.splitsText {
		values = max(values, int64(textBytes))
	}
	return baseSteps + allowedPasses*l.stepsPerValue*values + matchSteps(l.instructions, textBytes)
}

// add makes room for a node and the nodes below it to run a number of times for each value.
func (l *filterLimit) add(node ast.NavigableExpr, times int64) {
	l.stepsPerValue += times * (1 + textSteps(node.AsLiteral()))
	if node.Kind() == ast.CallKind {
		l.addCall(node.AsCall(), times)
	}

	for _, child := range node.Children() {
		l.add(child, min(times*repetitions(node, child), maxStepsPerValue))
	}
}

// repetitions is above 1 for the body of a loop over a list or a map that is written in the filter.
// Such a loop is only a short way to repeat its body, so the body counts once for each member.
func repetitions(parent, child ast.Expr) int64 {
	if parent.Kind() != ast.ComprehensionKind {
		return 1
	}
	members := parent.AsComprehension().IterRange()
	if child.ID() == members.ID() {
		return 1
	}
	return int64(max(1, members.AsList().Size(), members.AsMap().Size()))
}

// addCall makes room for the functions whose price is more than one reading of their operands.
func (l *filterLimit) addCall(call ast.CallExpr, times int64) {
	name, operands := resolveCall(call)

	var steps int64
	switch name {
	case "split":
		l.splitsText = true
	case "replace":
		l.splitsText = true
		steps = expectedLength(operands[2]) / bytesPerStep
	case "join":
		steps = expectedLength(operands[len(operands)-1]) / bytesPerStep
	case "indexOf", "lastIndexOf":
		steps = expectedLength(operands[1]) * bytesPerStep / comparedBytesPerStep
	case "format":
		steps = formatFactor * (1 + textSteps(operands[0].AsLiteral()) + countNodes(operands[1]))
	case "sort", sortByFunction:
		steps = sortFactor
	case overloads.Matches:
		source, isLiteral := literalText(operands[1])
		if isLiteral {
			l.instructions += times * patternOf(source).instructions
		} else {
			l.instructions += times * maxPatternInstructions
			steps = stepsPerPatternByte * bytesPerStep / allowedPasses
		}
	default:
		// getHours and the like take a time zone as their second operand.
		if strings.HasPrefix(name, "get") && len(operands) > 1 {
			steps = timeZoneSteps
		}
	}
	l.stepsPerValue += times * steps
}

// expectedLength returns the length of a text that is used again for each value.
// A computed text is taken to be as long as a name can be.
func expectedLength(operand ast.Expr) int64 {
	if operand.Kind() == ast.LiteralKind {
		return textLength(operand.AsLiteral())
	}
	return hook.MaxNameBytes
}
