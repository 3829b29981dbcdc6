package expr

import (
	"regexp"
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
	program cel.Program
	tree    *ast.AST
	costs   *filterCosts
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
	costs := costsOf(tree.NativeRep())
	meterNodes := settleNodes(tree.NativeRep(), costs.settlers)
	program, err := env.Program(tree, cel.CustomDecoratorV2(meterMatches), cel.CustomDecoratorV2(meterNodes))
	if err != nil {
		return nil, hook.Invalid("filter", "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	return &Filter{program: program, tree: tree.NativeRep(), costs: costs}, nil
}

// Judge runs the filter on the subject's data in an API version. The verdict depends on nothing but the two.
//
// Judge calls checkpoint, unless it is nil, several times a millisecond. The caller may wait there to let
// other work run. If checkpoint returns an error, Judge stops and returns that error, and there is no verdict.
func (f *Filter) Judge(subject *Subject, version string, checkpoint func() error) (FilterResult, error) {
	run := subject.newRun(f.costs, view{version: version}, checkpoint)
	verdict := f.evaluate(run)

	// CEL has no arithmetic between a uint and a double, as in data.n / 2.0. Such a filter works on rounded numbers.
	if verdict.Cause != "" && !verdict.TooCostly && run.stopped == nil && longNumber.Match(run.data.root.text) {
		run = subject.newRun(f.costs, view{version: version, roundsUints: true}, checkpoint)
		verdict = f.evaluate(run)
	}
	if run.stopped != nil {
		return FilterResult{}, run.stopped
	}
	return verdict, nil
}

// longNumber finds what may be a number from 2⁶³ on.
var longNumber = regexp.MustCompile(`\d{19}`)

func (f *Filter) evaluate(run *filterRun) FilterResult {
	result, _, err := f.program.Eval(run)
	switch {
	case run.exceeded != "":
		return FilterResult{Cause: run.exceeded, Problem: run.exceeded, TooCostly: true}
	case err != nil:
		return f.explain(err)
	case result.Type() != types.BoolType:
		cause := "the filter gives " + result.Type().TypeName() + ", not true or false"
		return FilterResult{Cause: cause, Problem: cause}
	}
	return FilterResult{Matches: result == types.True}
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
