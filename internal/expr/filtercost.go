package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A filter's work is counted in steps. A step is one node of the expression, one value, or 16 bytes of text.
//
// The limit is not a constant. No constant lets every filter pass once over 1 MiB and also stops a runaway
// filter early on a small event. So a filter may run each of its nodes twice for each value in the event,
// which one pass cannot exceed, and a loop inside a loop over a long list soon does.
const (
	// baseSteps lets a filter do as it likes with a small event.
	baseSteps = 100_000
	// allowedPasses leaves room for calls that are charged both for a node and for its value.
	allowedPasses = 2
	// allowedPatternSize is how much pattern may run over the whole event: two of the largest.
	allowedPatternSize = 2 * maxRegexSize
)

// filterCosts says where a filter is charged as it runs, and how much it may spend.
// CEL's own cost limit will not do: it is fixed for a program, and charges for a call after the call has run.
type filterCosts struct {
	tree *ast.AST
	// settlers are by the id of the node whose value each one sees.
	settlers map[int64]func(*filterRun, ref.Val) ref.Val
	// slots is how many of [filterRun.slots] the settlers use.
	slots int
	// size is the steps that the filter may take for one value, and patternSize the size of its patterns together.
	size, patternSize int64
}

func costsOf(tree *ast.AST) *filterCosts {
	c := &filterCosts{tree: tree, settlers: map[int64]func(*filterRun, ref.Val) ref.Val{}}
	written := nodeCount(tree.Expr())
	c.measure(ast.NavigateAST(tree), 1)
	c.size = min(c.size, max(written, hook.MaxFilterBytes))
	c.patternSize = min(c.patternSize, allowedPatternSize)

	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch node.Kind() {
		case ast.ComprehensionKind:
			c.meterLoop(node.AsComprehension())
		case ast.CallKind:
			c.meterCall(node.AsCall())
		case ast.MapKind:
			for _, entry := range node.AsMap().Entries() {
				c.meterText(entry.AsMapEntry().Key())
			}
		}
	}))
	return c
}

// limitOn returns the steps that the filter may take on some data.
func (c *filterCosts) limitOn(data *dataTree) int64 {
	return baseSteps + allowedPasses*c.size*data.size + matchSteps(c.patternSize, len(data.root.text))
}

// measure adds a node and all below it to size and patternSize. A loop over a list that is written
// in the filter is only a short way to repeat its body, so the body counts once for each member.
func (c *filterCosts) measure(node ast.NavigableExpr, times int64) {
	c.size += times * nodeSteps(node)
	if node.Kind() == ast.CallKind && node.AsCall().FunctionName() == overloads.Matches {
		c.patternSize += times * patternSizeOf(node.AsCall())
	}
	for _, child := range node.Children() {
		repeats := int64(1)
		if node.Kind() == ast.ComprehensionKind && child.ID() != node.AsComprehension().IterRange().ID() {
			members := node.AsComprehension().IterRange()
			repeats = int64(max(1, members.AsList().Size(), members.AsMap().Size()))
		}
		c.measure(child, min(times*repeats, hook.MaxFilterBytes))
	}
}

func nodeSteps(node ast.Expr) int64 { return 1 + weighText(node.AsLiteral()) }

func nodeCount(root ast.Expr) (steps int64) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) { steps += nodeSteps(node) }))
	return steps
}

// observe has a function called with each value of a node, after any that was added before.
func (c *filterCosts) observe(node ast.Expr, observer func(*filterRun, ref.Val)) {
	earlier := c.settlers[node.ID()]
	c.settlers[node.ID()] = func(run *filterRun, value ref.Val) ref.Val {
		if earlier != nil {
			value = earlier(run, value)
		}
		observer(run, value)
		return value
	}
}

func (c *filterCosts) newSlot() int {
	c.slots++
	return c.slots - 1
}

func (c *filterCosts) meterLoop(loop ast.ComprehensionExpr) {
	steps := nodeCount(loop.LoopCondition()) + nodeCount(loop.LoopStep())
	c.settlers[loop.IterRange().ID()] = (*filterRun).inOrder
	c.observe(loop.LoopCondition(), func(run *filterRun, _ ref.Val) { run.charge(steps) })
	if loop.AccuInit().Kind() == ast.ListKind {
		return
	}
	// This loop gives a boolean, so it keeps nothing of what one turn has built.
	builtBefore := c.newSlot()
	c.observe(loop.IterRange(), func(run *filterRun, _ ref.Val) { run.slots[builtBefore] = run.builtBytes })
	c.observe(loop.LoopCondition(), func(run *filterRun, _ ref.Val) { run.builtBytes = run.slots[builtBefore] })
}

// comparisons stop at the end of the shorter operand.
var comparisons = []string{
	operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater,
	operators.GreaterEquals, overloads.StartsWith, overloads.EndsWith,
}

// meterCall charges for the part of a call's work that grows with its operands.
func (c *filterCosts) meterCall(call ast.CallExpr) {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	switch function := call.FunctionName(); {
	case slices.Contains(comparisons, function):
		c.meterComparison(operands[0], operands[1])
	case function == operators.In:
		c.meterMembership(operands[0], operands[1])
	case function == operators.Index:
		c.meterText(operands[1])
	case function == overloads.Contains:
		c.meterText(operands[0])
	case function == operators.Add && isAccumulator(operands[0]):
		bytes := c.bytesKept(operands[1]) - listBytes
		c.observe(operands[1], func(run *filterRun, _ ref.Val) { run.build(max(0, bytes)) })
	case function == operators.Add, function == overloads.TypeConvertBytes, function == overloads.TypeConvertString:
		for _, operand := range operands {
			c.observe(operand, func(run *filterRun, value ref.Val) {
				run.charge(run.weigh(value))
				run.build(textLength(value))
			})
		}
	case function == overloads.Matches, function == operators.LogicalNot, slices.Contains(choosers, function):
		// A match charges for itself, and the others read no text.
	default:
		for _, operand := range operands {
			c.meterText(operand)
		}
	}
}

// isAccumulator reports whether a node is the result so far of a loop. No filter can spell that name.
func isAccumulator(node ast.Expr) bool { return node.AsIdent() == "@result" }

// isWrittenOut reports whether a node is a literal or a list of them. The turn of the loop has paid for those.
func isWrittenOut(node ast.Expr) bool {
	if node.Kind() != ast.ListKind {
		return node.Kind() == ast.LiteralKind
	}
	isComputed := func(member ast.Expr) bool { return member.Kind() != ast.LiteralKind }
	return !slices.ContainsFunc(node.AsList().Elements(), isComputed)
}

func (c *filterCosts) meterText(operand ast.Expr) {
	if operand.Kind() == ast.LiteralKind {
		return
	}
	c.observe(operand, func(run *filterRun, value ref.Val) { run.charge(weighText(value)) })
}

func (c *filterCosts) meterComparison(left, right ast.Expr) {
	if isWrittenOut(left) || isWrittenOut(right) {
		return
	}
	leftWeight := c.newSlot()
	c.observe(left, func(run *filterRun, value ref.Val) { run.slots[leftWeight] = run.weigh(value) })
	c.observe(right, func(run *filterRun, value ref.Val) { run.charge(min(run.slots[leftWeight], run.weigh(value))) })
}

func (c *filterCosts) meterMembership(member, container ast.Expr) {
	if isWrittenOut(container) {
		return
	}
	memberWeight := c.newSlot()
	c.observe(member, func(run *filterRun, value ref.Val) { run.slots[memberWeight] = run.weigh(value) })
	c.observe(container, func(run *filterRun, value ref.Val) {
		items, isList := value.(traits.Lister)
		if !isList {
			run.charge(run.slots[memberWeight])
			return
		}
		whole := run.weigh(items)
		count := int64(items.Size().(types.Int))
		run.charge(min(whole, count*(1+run.slots[memberWeight])))
	})
}

// These are about what Go allocates.
const listBytes, mapBytes, memberBytes = 128, 384, 32

// bytesKept returns the memory of the lists and maps that are written in a node and may be part of its value.
func (c *filterCosts) bytesKept(node ast.Expr) (bytes int64) {
	switch c.tree.GetType(node.ID()).Kind() {
	case types.DynKind, types.ListKind, types.MapKind:
	default:
		return 0
	}
	switch node.Kind() {
	case ast.ListKind:
		bytes = listBytes + memberBytes*int64(node.AsList().Size())
	case ast.MapKind:
		bytes = mapBytes + 2*memberBytes*int64(node.AsMap().Size())
	case ast.ComprehensionKind:
		bytes = listBytes
	case ast.CallKind:
		if node.AsCall().FunctionName() == operators.Add && c.tree.GetType(node.ID()).Kind() == types.ListKind {
			bytes = listBytes
		}
	}
	for _, child := range ast.NavigateExpr(c.tree, node).Children() {
		bytes += c.bytesKept(child)
	}
	return bytes
}
