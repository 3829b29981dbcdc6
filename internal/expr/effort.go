package expr

import (
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Effort is how much a transformation may do. A unit is one step of a loop's body, one value, or 16 bytes of text.
//
// CEL's own limit charges for a call after it has run, when a gigabyte may already be built. Here each call is paid for first, by its operands.
type Effort int64

const (
	// Light takes about as long as sending a request does, and so need not wait its turn.
	Light Effort = 2000
	// Full is the limit.
	Full Effort = 300_000

	textPerUnit = 16
	// longestRun is for whatever the units overlook. It is long, so that a busy machine alone does not reach it.
	longestRun = 2 * time.Second
)

func (e *evaluation) charge(units int64) {
	const unitsBetweenLooks = 4096
	looksAtClock := e.left/unitsBetweenLooks != (e.left-units)/unitsBetweenLooks
	if e.left -= units; looksAtClock && time.Since(e.began) > longestRun {
		e.left = -1
	}
	if e.left < 0 {
		tooCostly()
	}
}

// weigh returns a value's size in units, counting twice what it holds twice. It stops once that passes what is left.
func (e *evaluation) weigh(value ref.Val) (units int64) {
	var add func(ref.Val)
	add = func(value ref.Val) {
		switch units++; value := value.(type) {
		case types.String:
			units += int64(len(value)) / textPerUnit
		case types.Bytes:
			units += int64(len(value)) / textPerUnit
		case *object:
			units += int64(len(value.text)) / textPerUnit
		case *list:
			units += int64(len(value.text)) / textPerUnit
		case *types.Optional:
			if value.HasValue() {
				add(value.GetValue())
			}
		case traits.Iterable:
			mapper, isMap := value.(traits.Mapper)
			for members := value.Iterator(); units <= e.left && members.HasNext() == types.True; {
				member := members.Next()
				if add(member); isMap {
					add(mapper.Get(member))
				}
			}
		}
	}
	add(value)
	return units
}

// price returns what a call may cost at most. An operand that is nil is a loop's own result so far, or a namespace.
func (e *evaluation) price(function string, operands []ref.Val) (units int64) {
	text := func(place int) string {
		value, _ := operands[min(place, len(operands)-1)].(types.String)
		return string(value)
	}
	length := func(place int) int64 {
		if items, isList := operands[place].(traits.Lister); isList {
			return int64(items.Size().(types.Int))
		}
		return 0
	}
	last := len(operands) - 1
	for place, operand := range operands {
		_, isMap := operand.(traits.Mapper)
		_, isList := operand.(traits.Lister)
		isNotWalked := function == overloads.Size && (isMap || isList) || function == operators.In && isMap && place == last
		if operand != nil && !isNotWalked {
			units += e.weigh(operand)
		}
	}
	switch function {
	case "replace":
		return units + int64(strings.Count(text(0), text(1)))*int64(1+len(text(2)))/textPerUnit
	case "split":
		return units + int64(strings.Count(text(0), text(1)))
	case "join":
		return units + length(0)*int64(len(text(1)))/textPerUnit
	case "indexOf", "lastIndexOf":
		return units + int64(len(text(0)))*int64(len(text(1)))/(4*textPerUnit)
	case "format": // a number may be written with 400 digits, and a list of the data with more room than it had
		return units * 32
	case "distinct":
		return units * max(1, length(0))
	case "sort", "@sortByAssociatedKeys":
		return units * 8
	case "range":
		count, _ := operands[last].(types.Int)
		return units + int64(min(max(0, count), types.Int(Full)))
	case overloads.Matches:
		e.charge(units + int64(max(8*len(text(1)), parseWork(text(1))/10))) // before the pattern is read
		return int64(patternOf(text(1)).costOn(text(0)))
	}
	if strings.HasPrefix(function, "get") && last > 0 { // a time zone has to be loaded
		return units + 200
	}
	return units
}

// tooCostly ends an evaluation as CEL does, and Eval recovers.
func tooCostly() { panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded}) }

// metered is a node of an expression whose every value is paid for. Run is the state of one evaluation.
type metered[Run any] struct {
	interpreter.InterpretableV2
	settle func(Run, ref.Val) ref.Val
}

func (m *metered[Run]) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := m.InterpretableV2.Exec(frame)
	run, _ := frame.ResolveName(evaluationName)
	return m.settle(run.(Run), value)
}

func (m *metered[Run]) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}

// settleNodes returns the decorator that passes the values of some nodes, by id, through a function each.
// Every key of an index that is not a literal must have a settler.
func settleNodes[Run any](tree *ast.AST, settlers map[int64]func(Run, ref.Val) ref.Val) interpreter.InterpretableDecoratorV2 {
	// For a computed index, CEL first plans a helper that reads the key. The helper has
	// the id of the index itself, and CEL rejects the expression if the helper is wrapped.
	awaitsHelper := map[int64]bool{}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		call := node.AsCall()
		if call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex {
			awaitsHelper[node.ID()] = call.Args()[1].Kind() != ast.LiteralKind
		}
	}))
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if awaitsHelper[node.ID()] {
			awaitsHelper[node.ID()] = false
			return node, nil
		}
		_, isDone := node.(*metered[Run])
		if isDone || settlers[node.ID()] == nil {
			return node, nil
		}
		return &metered[Run]{node, settlers[node.ID()]}, nil
	}
}

// choosers only pick among values, and need not evaluate them all.
var choosers = []string{
	operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.NotStrictlyFalse, operators.Index, operators.OptIndex, operators.OptSelect,
	"or", "orValue", "hasValue", "value", overloads.TypeConvertDyn, overloads.TypeConvertType,
}

// meterNodes returns the decorator that has an expression pay as it goes, and how many operands that keeps.
func meterNodes(tree *ast.AST) (_ interpreter.InterpretableDecoratorV2, operands int) {
	settlers := map[int64]func(*evaluation, ref.Val) ref.Val{}
	meterKey := func(key ast.Expr) {
		if key.Kind() != ast.LiteralKind {
			settlers[key.ID()] = func(e *evaluation, value ref.Val) ref.Val { e.charge(e.weigh(value)); return value }
		}
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		for _, entry := range node.AsMap().Entries() {
			meterKey(entry.AsMapEntry().Key())
		}
		if node.Kind() == ast.ComprehensionKind {
			loop, steps := node.AsComprehension(), int64(0)
			ast.PostOrderVisit(loop.LoopStep(), ast.NewExprVisitor(func(ast.Expr) { steps++ }))
			settlers[loop.LoopCondition().ID()] = func(e *evaluation, value ref.Val) ref.Val { e.charge(steps); return value }
			settlers[loop.IterRange().ID()] = (*evaluation).inOrder
		}
		call := node.AsCall()
		function, args := call.FunctionName(), call.Args()
		if function == operators.Index || function == operators.OptIndex {
			meterKey(args[1])
		}
		if node.Kind() != ast.CallKind || slices.Contains(choosers, function) {
			return
		}
		if call.IsMemberFunction() {
			args = append([]ast.Expr{call.Target()}, args...)
		}
		first := operands
		operands += len(args)
		for place, arg := range args {
			settlers[arg.ID()] = func(e *evaluation, value ref.Val) ref.Val {
				if !strings.HasPrefix(arg.AsIdent(), "@") {
					e.operands[first+place] = value
				}
				if place == len(args)-1 {
					e.charge(e.price(function, e.operands[first:first+len(args)]))
				}
				return value
			}
		}
	}))
	return settleNodes(tree, settlers), operands
}
