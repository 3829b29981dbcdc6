package expr

import (
	"slices"
	_ "time/tzdata" // a filter may name a time zone, and the machine may have no zone data

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	full, small cel.Program
	readingCost uint64
}

// CompileFilter refuses an expression that is not valid, and says where.
func CompileFilter(expression string) (*Filter, error) {
	env, err := environmentFor(expression)
	if err != nil {
		return nil, err
	}
	tree, err := check(env, "filter", expression)
	if err != nil {
		return nil, err
	}
	if gives := tree.OutputType(); !gives.IsAssignableType(cel.BoolType) {
		return nil, hook.Invalid("filter", "at line 1, column 1: gives %s, and must give true or false", gives)
	}
	if err := checkArithmetic(tree.NativeRep()); err != nil {
		return nil, err
	}
	full, err := env.Program(tree, limitedTo(maxCost)...)
	if err != nil {
		return nil, hook.Invalid("filter", "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	small, err := env.Program(tree, limitedTo(smallCost)...)
	return &Filter{full, small, readingCost(tree.NativeRep())}, err
}

// checkArithmetic refuses data.total * 2, which CEL accepts and would then fail on every event.
func checkArithmetic(tree *ast.AST) error {
	arithmetic := []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.CallKind)) {
		call := node.AsCall()
		has := func(kind types.Kind) bool {
			return slices.ContainsFunc(call.Args(), func(operand ast.Expr) bool { return tree.GetType(operand.ID()).Kind() == kind })
		}
		if slices.Contains(arithmetic, call.FunctionName()) && has(types.DynKind) && (has(types.IntKind) || call.FunctionName() == operators.Modulo) {
			return invalidAt("filter", tree.SourceInfo().GetStartLocation(node.ID()), "numbers in data are doubles; write data.x * 2.0, or int(data.x) * 2")
		}
	}
	return nil
}
