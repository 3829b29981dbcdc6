package expr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// meter instruments an expression so that its work is counted as it runs. It attaches hooks to the nodes whose values
// determine a cost.
//
// CEL's built-in cost limit is not suitable. It is fixed for a program, while a filter's limit grows with the event. It
// also charges for a call after the call has run, when a gigabyte may already have been allocated.
type meter struct {
	tree *ast.AST
	// hooks is keyed by node id.
	hooks map[int64]*nodeHooks
	// operands is the initial value of [run.operands]. It has each literal operand, and nil for each computed one.
	operands []ref.Val
	// savedCount is the length of [run.savedBytes].
	savedCount int
}

// nodeHooks are the functions that run around each evaluation of one node.
type nodeHooks struct {
	before []func(*run)
	after  []func(*run, ref.Val)
	// isLoopRange is true for the list or map that a loop goes through.
	isLoopRange bool
}

func newMeter(tree *ast.AST) (*meter, error) {
	m := &meter{tree: tree, hooks: map[int64]*nodeHooks{}}

	var nodes []ast.Expr
	visitNodes(tree.Expr(), func(node ast.Expr) { nodes = append(nodes, node) })
	for _, node := range nodes {
		switch node.Kind() {
		case ast.ComprehensionKind:
			m.meterLoop(node.AsComprehension())
		case ast.MapKind:
			for _, entry := range node.AsMap().Entries() {
				m.meterKey(entry.AsMapEntry().Key())
			}
		case ast.CallKind:
			if err := m.meterCall(node); err != nil {
				return nil, err
			}
		}
	}

	// Charge for reading the whole result, because the caller will read it.
	m.after(tree.Expr(), readValue)
	return m, nil
}

func readValue(r *run, value ref.Val) {
	r.read(value)
}

func (m *meter) hooksOf(node ast.Expr) *nodeHooks {
	if m.hooks[node.ID()] == nil {
		m.hooks[node.ID()] = &nodeHooks{}
	}
	return m.hooks[node.ID()]
}

func (m *meter) before(node ast.Expr, hook func(*run)) {
	hooks := m.hooksOf(node)
	hooks.before = append(hooks.before, hook)
}

func (m *meter) after(node ast.Expr, hook func(*run, ref.Val)) {
	hooks := m.hooksOf(node)
	hooks.after = append(hooks.after, hook)
}

// newSaved returns an unused index in [run.savedBytes].
func (m *meter) newSaved() int {
	m.savedCount++
	return m.savedCount - 1
}

func (m *meter) meterLoop(loop ast.ComprehensionExpr) {
	if isBinding(loop) {
		m.meterBinding(loop)
		return
	}

	// CEL evaluates the condition at the start of each iteration.
	condition := loop.LoopCondition()
	steps := countNodes(loop.LoopStep())
	m.hooksOf(loop.IterRange()).isLoopRange = true
	m.after(condition, func(r *run, _ ref.Val) { r.charge(steps) })

	switch {
	case loop.AccuInit().Kind() == ast.LiteralKind:
		// This loop returns a boolean, so the memory that an iteration allocates is garbage afterwards.
		m.freeBetween(loop.IterRange(), condition)
	case loop.LoopStep().AsCall().FunctionName() == operators.Conditional:
		// This loop tests each member, as filter() does. The memory that the test allocates is garbage afterwards.
		m.freeBetween(condition, loop.LoopStep().AsCall().Args()[0])
	}
}

// freeBetween treats the memory that is allocated between two nodes as freed. It saves builtBytes after start is
// evaluated, and restores it after end is evaluated.
func (m *meter) freeBetween(start, end ast.Expr) {
	builtAtStart := m.newSaved()
	m.after(start, func(r *run, _ ref.Val) { r.savedBytes[builtAtStart] = r.builtBytes })
	m.after(end, func(r *run, _ ref.Val) { r.builtBytes = r.savedBytes[builtAtStart] })
}

// meterBinding counts a bound value's memory separately for as long as its name is in scope.
// CEL computes the value lazily, at its first use. That use may be inside a loop, and the value outlives the iteration.
func (m *meter) meterBinding(binding ast.ComprehensionExpr) {
	builtAtStart := m.newSaved()
	valueBytes := m.newSaved()

	m.before(binding.AccuInit(), func(r *run) { r.savedBytes[builtAtStart] = r.builtBytes })
	m.after(binding.AccuInit(), func(r *run, _ ref.Val) {
		bytes := r.builtBytes - r.savedBytes[builtAtStart]
		r.savedBytes[valueBytes] += bytes
		r.builtBytes -= bytes
		r.boundBytes += bytes
	})
	m.after(binding.Result(), func(r *run, _ ref.Val) {
		bytes := r.savedBytes[valueBytes]
		r.savedBytes[valueBytes] = 0
		r.boundBytes -= bytes
		r.builtBytes += bytes
	})
}

// meterKey charges for hashing a computed key.
func (m *meter) meterKey(key ast.Expr) {
	if key.Kind() != ast.LiteralKind {
		m.after(key, readValue)
	}
}

func (m *meter) meterCall(node ast.Expr) error {
	name, operands := resolveCall(node.AsCall())
	called, exists := functions[name]
	if !exists {
		return fmt.Errorf("the function %s is not supported", name)
	}

	switch {
	case name == operators.Index, name == operators.OptIndex:
		m.meterKey(operands[1])
	case name == operators.Add && isAccumulator(operands[0]):
		m.meterAppend(operands[1])
	case name == mapInsertFunction:
		m.meterInsert(operands[1:])
	case called.price == nil, hasConstantCost(name, operands):
		// The call is left without hooks, which keeps the usual filters quick.
	default:
		m.meterOperands(operands, called.price)
		if called.builds {
			m.after(node, (*run).countResultMemory)
		}
	}
	return nil
}

// hasConstantCost reports whether a literal operand keeps a call's work small, whatever the other operand is.
func hasConstantCost(name string, operands []ast.Expr) bool {
	switch name {
	case operators.Equals, operators.NotEquals,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return slices.ContainsFunc(operands, isShortConstant)
	case operators.In:
		return isShortConstant(operands[1])
	case operators.Add:
		return slices.ContainsFunc(operands, func(operand ast.Expr) bool { return isNumber(operand.AsLiteral()) })
	}
	return false
}

// isShortConstant reports whether a node is a short literal, or a list of short literals. Their cost is already
// included in the cost of a loop iteration.
func isShortConstant(node ast.Expr) bool {
	if node.Kind() != ast.ListKind {
		return node.Kind() == ast.LiteralKind && textSteps(node.AsLiteral()) == 0
	}
	for _, member := range node.AsList().Elements() {
		if !isShortConstant(member) {
			return false
		}
	}
	return true
}

// meterOperands records the operands of a call as they are evaluated, and charges the price once all are known.
func (m *meter) meterOperands(operands []ast.Expr, price func(*run, []ref.Val)) {
	first := len(m.operands)
	lastEvaluated := operands[0]
	for _, operand := range operands {
		index := len(m.operands)
		m.operands = append(m.operands, operand.AsLiteral())
		if operand.Kind() != ast.LiteralKind {
			m.after(operand, func(r *run, value ref.Val) { r.operands[index] = value })
			lastEvaluated = operand
		}
	}
	end := len(m.operands)

	m.after(lastEvaluated, func(r *run, value ref.Val) {
		// CEL does not make the call if an operand is an error.
		if !types.IsError(value) {
			price(r, r.operands[first:end])
		}
	})
}

// meterAppend counts the memory of the item that a loop appends to its result. CEL represents the item as a list with
// one member.
func (m *meter) meterAppend(added ast.Expr) {
	if added.Kind() != ast.ListKind {
		return // exists_one adds to a count.
	}
	bytes := m.bytesKept(added) - listBytes
	m.after(added, func(r *run, _ ref.Val) { r.build(bytes) })
}

// meterInsert counts the entries that a loop inserts into its result map. The added nodes are either a key and a value,
// or a map.
func (m *meter) meterInsert(added []ast.Expr) {
	last := added[len(added)-1]
	bytes := 2*memberBytes + m.bytesKept(last)
	m.after(last, func(r *run, _ ref.Val) { r.build(bytes) })

	m.after(added[0], func(r *run, value ref.Val) {
		entries, isMap := value.(traits.Mapper)
		if !isMap {
			r.read(value)
			return
		}
		for key := range membersOf(entries) {
			r.charge(textSteps(key))
			r.build(2 * memberBytes)
		}
		r.charge(int64(entries.Size().(types.Int)))
	})
}

// bytesKept returns the memory of the list and map literals in a node that may become part of the node's value.
func (m *meter) bytesKept(node ast.Expr) int64 {
	var bytes int64
	switch node.Kind() {
	case ast.ListKind:
		bytes = listBytes + memberBytes*int64(node.AsList().Size())
	case ast.MapKind:
		bytes = mapBytes + 2*memberBytes*int64(node.AsMap().Size())
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		if isBinding(loop) {
			return m.bytesKept(loop.AccuInit()) + m.bytesKept(loop.Result())
		}
		if loop.AccuInit().Kind() == ast.LiteralKind {
			return 0
		}
		// The inner loop counts the memory of its own iterations.
		return m.bytesKept(loop.AccuInit()) + m.bytesKept(loop.IterRange())
	case ast.CallKind:
		name, _ := resolveCall(node.AsCall())
		if !functions[name].keepsOperands {
			return 0
		}
	}

	for _, child := range ast.NavigateExpr(m.tree, node).Children() {
		bytes += m.bytesKept(child)
	}
	return bytes
}

// decorator returns the function with which CEL's planner wraps the nodes that have hooks.
//
// The planner also makes helper nodes that reuse the id of a real node, and it fails if a helper is wrapped.
// For a field or an index of a computed value, as in f(x)[0], the helper comes after the real node.
// For a computed key, as in x[f(y)], the helper has the id of the index and comes before the real node.
func (m *meter) decorator() interpreter.InterpretableDecoratorV2 {
	unwrapped := maps.Clone(m.hooks)
	awaitsHelper := map[int64]bool{}
	visitNodes(m.tree.Expr(), func(node ast.Expr) {
		call := node.AsCall()
		if call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex {
			awaitsHelper[node.ID()] = call.Args()[1].Kind() != ast.LiteralKind
		}
	})

	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if awaitsHelper[node.ID()] {
			delete(awaitsHelper, node.ID())
			return node, nil
		}
		hooks := unwrapped[node.ID()]
		if hooks == nil {
			return node, nil
		}
		delete(unwrapped, node.ID())
		return &meteredNode{InterpretableV2: node, nodeHooks: *hooks}, nil
	}
}

// meteredNode is a node of a planned expression, with its hooks.
type meteredNode struct {
	interpreter.InterpretableV2
	nodeHooks
}

// Exec implements [interpreter.InterpretableV2].
func (n *meteredNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	r := runOf(frame)
	for _, hook := range n.before {
		hook(r)
	}
	value := n.InterpretableV2.Exec(frame)
	for _, hook := range n.after {
		hook(r, value)
	}

	if n.isLoopRange {
		return r.inKeyOrder(value)
	}
	return value
}

// Eval implements [interpreter.InterpretableV2].
func (n *meteredNode) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, n.Exec)
}
