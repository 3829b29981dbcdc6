package expr

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// check validates an expression's syntax, types and regular expressions, and returns its result type. An error names
// the given field and the position in the expression.
func check(env *cel.Env, field, source string) (*cel.Type, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(field, issues)
	}

	hideNestedTypes(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(field, issues)
	}

	if err := checkPatterns(field, checked.NativeRep()); err != nil {
		return nil, err
	}
	return checked.OutputType(), nil
}

func firstIssue(field string, issues *cel.Issues) error {
	first := issues.Errors()[0]
	reason := strings.TrimSuffix(first.Message, " (in container '"+container+"')")
	return invalidAt(field, first.Location, reason)
}

func invalidAt(field string, place common.Location, reason string) error {
	return hook.Invalid(field, "%s: %s", describePlace(place), hook.Printable(reason, hook.MaxNameBytes))
}

func describePlace(place common.Location) string {
	line := max(1, place.Line())
	column := max(0, place.Column()) + 1
	return fmt.Sprintf("at line %d, column %d", line, column)
}

// hideNestedTypes wraps the members of maps and of nested lists in dyn(), so that the checker does not see their types.
// Otherwise the size of the inferred type could grow exponentially with nested loops, and the checker would not finish.
func hideNestedTypes(tree *ast.AST) {
	var members []ast.Expr
	visitNodes(tree.Expr(), func(node ast.Expr) {
		for _, entry := range node.AsMap().Entries() {
			members = append(members, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		for _, element := range node.AsList().Elements() {
			if element.Kind() == ast.ListKind || element.Kind() == ast.MapKind {
				members = append(members, element)
			}
		}
	})

	factory := ast.NewExprFactory()
	nextID := ast.MaxID(tree)
	for _, member := range members {
		if member.Kind() == ast.LiteralKind {
			continue
		}
		inner := factory.NewUnspecifiedExpr(nextID)
		nextID++
		inner.SetKindCase(member)
		member.SetKindCase(factory.NewCall(0, overloads.TypeConvertDyn, inner))

		offsets, hasPlace := tree.SourceInfo().GetOffsetRange(member.ID())
		if hasPlace {
			tree.SourceInfo().SetOffsetRange(inner.ID(), offsets)
		}
	}
}

// checkPatterns rejects a literal regular expression that is invalid or too large. It also rejects literal regular
// expressions whose combined parsing cost is too high.
func checkPatterns(field string, tree *ast.AST) error {
	totalWork := 0
	for _, call := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(overloads.Matches)) {
		operands := call.AsCall().Args()
		operand := operands[len(operands)-1]
		source, isLiteral := literalText(operand)
		if !isLiteral {
			continue
		}
		place := tree.SourceInfo().GetStartLocation(operand.ID())

		work := parseWork(source)
		totalWork += work
		if work <= maxParseWork && totalWork > maxParseWork {
			return invalidAt(field, place, errPatternsTooComplex.Error())
		}
		if err := patternOf(source).err; err != nil {
			return invalidAt(field, place, err.Error())
		}
	}
	return nil
}
