package expr

import (
	"errors"
	"math"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CEL's errors have no exported types, so they are recognised by how their text starts.
const (
	noSuchKey         = "no such key"
	indexOutOfBounds  = "index out of bounds"
	noSuchOverload    = "no such overload"
	timestampOverflow = "timestamp overflow"
)

// knownCauses are the constant prefixes of CEL's error messages. Only the prefix is safe to store, because the rest of
// a message may quote the event.
var knownCauses = []struct{ start, hint string }{
	{start: noSuchKey},
	{start: indexOutOfBounds},
	{start: noSuchOverload, hint: " (a value has another type than the expression expects)"},
	{start: timestampOverflow, hint: " (a number must be seconds since 1970, not milliseconds)"},
	{start: "duration overflow"},
	{start: "integer overflow"},
	{start: "unsigned integer overflow"},
	{start: "division by zero"},
	{start: "modulus by zero"},
	{start: "type conversion error"},
	{start: "invalid RFC 3339 timestamp"},
	{start: "unknown time zone"},
	{start: "index out of range"},
	{start: "optional.none() dereference", hint: " (use orValue() for a value that may be missing)"},
	{start: "error parsing regexp"},
	{start: errPatternTooComplex.Error()},
	{start: errPatternTooLarge.Error()},
}

// failure describes an error that an expression gave on an event. Only its detail may quote the event.
type failure struct {
	// place is the error's position, such as " at line 1, column 5", with a leading space. It is "" if unknown.
	place string
	// cause is the kind of error.
	cause string
	// missingField is set if the expression read a field or an index that the event lacks. It is the path as written in
	// the expression, such as data.customer.country.
	missingField string
	// detail is CEL's own message.
	detail string
}

func (p *program) explain(err error) failure {
	const maxPathBytes = 128

	message := err.Error()
	explained := failure{cause: causeOf(message), detail: hook.Printable(message, hook.MaxNameBytes)}
	node := p.nodeOf(err)
	if node != nil {
		explained.place = " " + describePlace(p.tree.SourceInfo().GetStartLocation(node.ID()))
	}
	if explained.cause != noSuchKey && explained.cause != indexOutOfBounds {
		return explained
	}

	// CEL reports the missing key, and the node of the whole path. If the key is not written in the path, it came from
	// the event's data, and must not appear in the cause.
	_, key, _ := strings.Cut(message, ": ")
	step := findStep(node, key)
	if step != nil {
		node = step
		explained.cause = explained.detail
	}
	explained.missingField = hook.Printable(pathOf(node), maxPathBytes)
	return explained
}

func causeOf(message string) string {
	for _, known := range knownCauses {
		if strings.HasPrefix(message, known.start) {
			return known.start + known.hint
		}
	}
	return "run its preview to see why"
}

// nodeOf returns the node at which an error arose, or nil.
func (p *program) nodeOf(err error) ast.Expr {
	located, isLocated := errors.AsType[*types.Err](err)
	if !isLocated {
		return nil
	}

	var found ast.Expr
	visitNodes(p.tree.Expr(), func(node ast.Expr) {
		if node.ID() == located.NodeID() {
			found = node
		}
	})
	return found
}

// findStep returns the part of a path that ends with a key, such as data.a in data.a.b for the key "a".
// It returns nil if the key is not written in the path.
func findStep(path ast.Expr, key string) ast.Expr {
	if path == nil {
		return nil
	}

	var found ast.Expr
	visitNodes(path, func(node ast.Expr) {
		if readsKey(node, key) {
			found = node
		}
	})
	return found
}

func readsKey(node ast.Expr, key string) bool {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().FieldName() == key
	}
	if node.AsCall().FunctionName() != operators.Index {
		return false
	}
	index := node.AsCall().Args()[1]
	return index.Kind() == ast.LiteralKind && textOf(index.AsLiteral()) == key
}

// pathOf formats a path as it is written in the expression. A part that is not a name, a field or an index becomes an
// ellipsis.
func pathOf(node ast.Expr) string {
	switch {
	case node == nil:
		return "…"
	case node.Kind() == ast.IdentKind:
		return strings.TrimPrefix(node.AsIdent(), container+".")
	case node.Kind() == ast.LiteralKind:
		return types.Format(node.AsLiteral())
	case node.Kind() == ast.SelectKind:
		return pathOf(node.AsSelect().Operand()) + "." + node.AsSelect().FieldName()
	case node.AsCall().FunctionName() == operators.Index:
		operands := node.AsCall().Args()
		return pathOf(operands[0]) + "[" + pathOf(operands[1]) + "]"
	}
	return "…"
}

// unlabelSharedErrors works around two global error values in cel-go. cel-go labels an error with the id of the first
// node that returns it, so a global error would later report a position in a different expression. Labelling these
// errors in advance with an invalid id prevents that.
func unlabelSharedErrors() {
	const noNode = -1
	types.LabelErrNode(noNode, types.NoSuchOverloadErr())
	types.LabelErrNode(noNode, types.Int(math.MaxInt64).ConvertToType(types.TimestampType))
}
