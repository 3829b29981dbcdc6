package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A filter's step limit grows with the size of the event. A constant limit cannot both allow one pass over 1 MiB and
// stop a runaway filter early on a small event. A filter may run each of its nodes twice for each value in the event. A
// single pass never exceeds this limit, but nested loops over a long list soon do.
const (
	// baseSteps is added to every limit, so that even an inefficient filter can run on a small event.
	baseSteps = 100_000
	// allowedPasses leaves room for calls that are charged both as a node and for their operands.
	allowedPasses = 2
	// maxStepsPerValue is the maximum number of nodes in a filter: one for each byte of its source.
	maxStepsPerValue = hook.MaxFilterBytes
	// allowedInstructions is enough to match two patterns of the maximum size against the whole event.
	allowedInstructions = 2 * maxPatternInstructions
)

// filterLimit is the part of a filter's limit that depends on the filter.
type filterLimit struct {
	// stepsPerValue is how many steps the filter may need for one value of the event.
	stepsPerValue int64
	// instructions is the total number of instructions in the filter's compiled patterns.
	instructions int64
	// splitsText is true if the filter calls split or replace, which can do work for each byte of a string.
	splitsText bool
}

func newFilterLimit(tree *ast.AST) filterLimit {
	var limit filterLimit
	limit.add(ast.NavigateAST(tree), 1)
	limit.stepsPerValue = min(limit.stepsPerValue, maxStepsPerValue)
	limit.instructions = min(limit.instructions, allowedInstructions)
	return limit
}

// stepsFor returns the filter's step limit for the given data.
func (l filterLimit) stepsFor(data *sharedData) int64 {
	textBytes := len(data.root.text)
	values := data.size
	if l.splitsText {
		values = max(values, int64(textBytes))
	}
	return baseSteps + allowedPasses*l.stepsPerValue*values + matchSteps(l.instructions, textBytes)
}

// add raises the limit so that the node and its descendants can run the given number of times for each value.
func (l *filterLimit) add(node ast.NavigableExpr, times int64) {
	l.stepsPerValue += times * (1 + textSteps(node.AsLiteral()))
	if node.Kind() == ast.CallKind {
		l.addCall(node.AsCall(), times)
	}

	for _, child := range node.Children() {
		l.add(child, min(times*repetitions(node, child), maxStepsPerValue))
	}
}

// repetitions returns how many times the child counts toward the limit. The result is 1, except inside a loop over a
// list or map literal. Such a loop is shorthand for repeating its body, so the body counts once for each member.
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

// addCall raises the limit for a function that costs more than reading its operands once.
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

// expectedLength estimates the length of a string operand that is reused for each value. For a computed string it
// assumes the maximum length of a name.
func expectedLength(operand ast.Expr) int64 {
	if operand.Kind() == ast.LiteralKind {
		return textLength(operand.AsLiteral())
	}
	return hook.MaxNameBytes
}
