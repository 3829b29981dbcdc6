package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// This file has helpers for CEL's syntax tree. CEL's As methods give an empty value for a node of another kind,
// so node.AsCall().FunctionName() is "" for a node that is not a call.

// visitNodes calls visit for a node and for each node below it, children first.
func visitNodes(root ast.Expr, visit func(ast.Expr)) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(visit))
}

func countNodes(root ast.Expr) int64 {
	var count int64
	visitNodes(root, func(ast.Expr) { count++ })
	return count
}

// literalText returns the text of a node that is a string literal.
func literalText(node ast.Expr) (text string, isText bool) {
	literal, isText := node.AsLiteral().(types.String)
	return string(literal), isText
}

// resolveCall returns the name of a call's function, and its operands, starting with the target if it has one.
// The parser reads base64.encode(x) as a method of the variable base64. Such a namespace is not an operand.
func resolveCall(call ast.CallExpr) (name string, operands []ast.Expr) {
	if !call.IsMemberFunction() {
		return strings.TrimPrefix(call.FunctionName(), "."), call.Args()
	}

	qualified := strings.TrimPrefix(call.Target().AsIdent(), ".") + "." + call.FunctionName()
	if _, exists := functions[qualified]; exists {
		return qualified, call.Args()
	}
	return call.FunctionName(), append([]ast.Expr{call.Target()}, call.Args()...)
}

// isAccumulator reports whether a node is a loop's accumulator variable. Its name is not a valid identifier, so no
// expression can use it.
func isAccumulator(node ast.Expr) bool {
	return node.AsIdent() == "@result"
}

// isBinding reports whether a loop only binds a name to a value. CEL expands cel.bind, sortBy and optMap to a loop over
// an empty list. The loop's initial value is the bound value, and its result is the rest of the expression.
func isBinding(loop ast.ComprehensionExpr) bool {
	return loop.IterVar() == "#unused"
}
