// Package filter decides, by a webhook's CEL expression, whether an event is owed to it.
package filter

import (
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // a filter may name a time zone, and the machine may have no zone data

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CEL has a "type" of its own, which a name in the container goes before.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Container("event"), cel.Variable("event.type", cel.StringType), cel.Variable("object", cel.DynType), cel.Variable("data", cel.DynType),
		cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(32), cel.ParserExpressionSizeLimit(hook.MaxFilterBytes), cel.RegexProgramSizeLimit(maxRegexSize))
})

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct{ full, small cel.Program }

// Compile refuses an expression that is not valid, and says where.
func Compile(expression string) (*Filter, error) {
	env, err := environmentFor(expression)
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(expression)
	if issues.Err() == nil {
		if err := checkGrowth(tree.NativeRep()); err != nil {
			return nil, err
		}
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, invalidAt(first.Location, strings.TrimSuffix(first.Message, " (in container 'event')"))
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
	return &Filter{full, small}, err
}

func invalidAt(place common.Location, reason string) error {
	return hook.Invalid("filter", "at line %d, column %d: %s", max(1, place.Line()), max(0, place.Column())+1, hook.Printable(reason, hook.MaxNameBytes))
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
			return invalidAt(tree.SourceInfo().GetStartLocation(node.ID()), "numbers in data are doubles; write data.x * 2.0, or int(data.x) * 2")
		}
	}
	return nil
}

// checkGrowth refuses many loops that build maps. Each can double the size of the result's type, which the checker would take for ever to write out.
func checkGrowth(tree *ast.AST) error {
	const most = 8
	builds := ast.MatchDescendants(ast.NavigateAST(tree), func(node ast.NavigableExpr) bool {
		return node.Kind() == ast.ComprehensionKind && len(ast.MatchDescendants(node, ast.KindMatcher(ast.MapKind))) > 0
	})
	if len(builds) > most {
		return invalidAt(tree.SourceInfo().GetStartLocation(builds[most].ID()), "builds maps in more than 8 loops")
	}
	return nil
}
