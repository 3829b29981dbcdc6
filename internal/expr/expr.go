// Package expr runs the CEL that webhooks have, under limits: a filter decides whether an event
// is owed, and a transformation makes the body that is sent.
package expr

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CEL has a "type" of its own, which a name in the container goes before.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	unlabelSharedErrors()
	return cel.NewEnv(
		cel.Container("event"),
		cel.Variable("event.type", cel.StringType),
		cel.Variable("object", cel.DynType),
		cel.Variable("data", cel.DynType),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(32),
		cel.ParserExpressionSizeLimit(hook.MaxFilterBytes),
		cel.Function(overloads.TypeConvertTimestamp, cel.Overload(
			"double_to_timestamp", []*cel.Type{cel.DoubleType}, cel.TimestampType, cel.UnaryBinding(epochSeconds))),
	)
})

// check parses an expression and checks its types.
func check(env *cel.Env, field, expression string) (*cel.Ast, error) {
	tree, issues := env.Parse(expression)
	if issues.Err() == nil {
		flattenTypes(tree.NativeRep())
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, invalidAt(field, first.Location, strings.TrimSuffix(first.Message, " (in container 'event')"))
	}
	return tree, checkPatterns(field, tree.NativeRep())
}

func invalidAt(field string, place common.Location, reason string) error {
	return hook.Invalid(field, "%s: %s", describePlace(place), hook.Printable(reason, hook.MaxNameBytes))
}

func describePlace(place common.Location) string {
	return fmt.Sprintf("at line %d, column %d", max(1, place.Line()), max(0, place.Column())+1)
}

// flattenTypes hides from the checker the type of what is inside a map or a nested list. Each loop
// could otherwise multiply the size of the last one's type, which the checker would take for ever to write out.
func flattenTypes(tree *ast.AST) {
	factory, nextID := ast.NewExprFactory(), ast.MaxID(tree)
	hide := func(member ast.Expr) {
		if kind := member.Kind(); kind != ast.LiteralKind {
			inner := factory.NewUnspecifiedExpr(nextID)
			inner.SetKindCase(member)
			if offsets, found := tree.SourceInfo().GetOffsetRange(member.ID()); found {
				tree.SourceInfo().SetOffsetRange(nextID, offsets)
			}
			member.SetKindCase(factory.NewCall(0, overloads.TypeConvertDyn, inner))
			nextID++
		}
	}
	var members []ast.Expr
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		for _, entry := range node.AsMap().Entries() {
			members = append(members, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		for _, element := range node.AsList().Elements() {
			if element.Kind() == ast.ListKind || element.Kind() == ast.MapKind {
				members = append(members, element)
			}
		}
	}))
	for _, member := range members {
		hide(member)
	}
}
