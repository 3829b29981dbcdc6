package convert

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// scope says, for each variable that a part of a filter can see, whether its value may come from the event's data.
type scope map[string]bool

// inside returns the scope of a loop's body.
func (s scope) inside(loop ast.ComprehensionExpr) scope {
	inner := maps.Clone(s)
	inner[loop.IterVar()] = s.holdsData(loop.IterRange())
	return inner
}

// holdsData reports whether a node's value may be, or may contain, a number whose type was chosen by reading the
// event's data. The result of int(), double() or size() is not such a number: it has the same type in both formats.
func (s scope) holdsData(node ast.Expr) bool {
	switch node.Kind() {
	case ast.IdentKind:
		return s[node.AsIdent()]
	case ast.SelectKind:
		return !node.AsSelect().IsTestOnly() && s.holdsData(node.AsSelect().Operand())
	case ast.ListKind, ast.MapKind:
		return slices.ContainsFunc(membersOf(node), s.holdsData)
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		return s.inside(loop).holdsData(loop.LoopStep())
	case ast.CallKind:
		return s.callHoldsData(node)
	}
	return false
}

func (s scope) callHoldsData(node ast.Expr) bool {
	operands := node.AsCall().Args()
	switch functionOf(node) {
	case operators.Index:
		return s.holdsData(operands[0])
	case operators.Conditional:
		return slices.ContainsFunc(operands[1:], s.holdsData)
	case operators.Negate, overloads.TypeConvertDyn:
		return slices.ContainsFunc(operands, s.holdsData)
	case operators.Subtract:
		return s.holdsData(operands[0]) && s.holdsData(operands[1])
	case operators.Add:
		// A sum may join two lists, so one operand from the data is enough. A literal fixes the type of the sum.
		return !slices.ContainsFunc(operands, isLiteral) && slices.ContainsFunc(operands, s.holdsData)
	}
	// This includes products and quotients of the data's numbers, because the conversion makes those doubles.
	return false
}

func isLiteral(node ast.Expr) bool {
	return node.Kind() == ast.LiteralKind
}

// functionOf returns the name of a call's function. CEL allows a dot before a name.
func functionOf(node ast.Expr) string {
	return strings.TrimPrefix(node.AsCall().FunctionName(), ".")
}

// membersOf returns the elements of a list, or the keys and values of a map.
func membersOf(node ast.Expr) []ast.Expr {
	members := slices.Clone(node.AsList().Elements())
	for _, entry := range node.AsMap().Entries() {
		members = append(members, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
	}
	return members
}

// celToken matches a comment, a string in any of CEL's forms, or else one character.
var celToken = regexp.MustCompile(`(?s)//[^\n]*` +
	`|[rR][bB]?(?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')` +
	`|"""(?:\\.|.)*?"""|'''(?:\\.|.)*?'''|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'` +
	`|.`)

// closingParenthesis returns the position of the parenthesis that closes the one at opening.
// CEL's syntax tree does not record where a call ends.
func closingParenthesis(source []rune, opening int) int {
	position := opening
	depth := 0
	for _, token := range celToken.FindAllString(string(source[opening:]), -1) {
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			break
		}
		position += utf8.RuneCountInString(token)
	}
	return position
}
