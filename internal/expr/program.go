package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
)

// program is an expression that is ready to run. It is safe for concurrent use.
type program struct {
	planned cel.Program
	tree    *ast.AST
	meter   *meter
}

// plan prepares an expression that has passed [check].
//
// plan parses the source again and skips type checking, so that each call chooses its overload at run time. The type
// checker would bind data.total * 2 to integer multiplication, which fails when the total is 59.9.
func plan(env *cel.Env, source string) (*program, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	tree := parsed.NativeRep()
	resolveVariables(tree)

	meter, err := newMeter(tree)
	if err != nil {
		return nil, err
	}

	// The meter comes last, so that it wraps the nodes that the other decorators put in.
	planned, err := env.PlanProgram(tree,
		cel.CustomDecoratorV2(replaceMatches),
		cel.CustomDecoratorV2(replaceArithmetic),
		cel.CustomDecoratorV2(replaceMapInsert),
		cel.CustomDecoratorV2(meter.decorator()),
	)
	if err != nil {
		return nil, err
	}
	return &program{planned: planned, tree: tree, meter: meter}, nil
}

// resolveVariables tells CEL that "data" and "object" are variables, as the checker would have done. Otherwise CEL
// reads data.a.b by first looking for variables named event.data.a.b, data.a.b, event.data.a and so on, at every use.
func resolveVariables(tree *ast.AST) {
	visitNodes(tree.Expr(), func(node ast.Expr) {
		name := node.AsIdent()
		if name == dataVariable || name == objectVariable {
			tree.SetReference(node.ID(), ast.NewIdentReference(name, nil))
		}
	})
}
