package expr

import (
	"errors"
	"math"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// FilterResult is what a filter makes of an event. At most one of Matches, MissingField and Cause is set.
type FilterResult struct {
	Matches bool
	// MissingField is set where the filter reads a field that the event lacks, which is an ordinary mismatch.
	// It names the field as the filter does, such as data.customer.country.
	MissingField string
	// Cause is set where the filter failed. Neither it nor MissingField quotes the event, so both may be stored, logged and mailed.
	Cause string
	// TooCostly says that the filter failed by exceeding a limit.
	TooCostly bool
	// Problem is CEL's own account of a missing field or a failure. It may quote the event, so only the preview shows it.
	Problem string
}

// InvalidFilter is the verdict of a stored filter that [CompileFilter] now rejects, as it may after a limit was lowered.
func InvalidFilter(compileErr error) FilterResult {
	reason := strings.TrimPrefix(compileErr.Error(), "filter: ")
	cause := hook.Printable("the filter is no longer valid: "+reason, hook.MaxNameBytes)
	return FilterResult{Cause: cause, Problem: cause}
}

// CEL's errors have no exported types, and may go on to quote the event. These match only fixed text.
var (
	missingField = regexp.MustCompile(`^(no such key|index out of bounds)`)
	knownCause   = regexp.MustCompile(`^(no such overload|unknown time zone|type conversion error|` +
		`invalid RFC 3339 timestamp|error parsing regexp|(division|modulus) by zero|` +
		`(unsigned integer|integer|duration|timestamp) overflow(: the number must be seconds since 1970, not milliseconds)?)`)
)

// unlabelSharedErrors works around two errors that cel-go shares between all evaluations. Each would keep the id
// of the first node that gave it, and so name a place in some other expression from then on.
func unlabelSharedErrors() {
	const noNode = -1
	types.LabelErrNode(noNode, types.NoSuchOverloadErr())
	types.LabelErrNode(noNode, types.Int(math.MaxInt64).ConvertToType(types.TimestampType))
}

// explain returns the verdict for an error of evaluation.
func (f *Filter) explain(err error) FilterResult {
	verdict := FilterResult{Problem: hook.Printable(err.Error(), hook.MaxNameBytes)}
	node := f.nodeOf(err)
	if missingField.MatchString(verdict.Problem) {
		const longestField = 128
		_, key, _ := strings.Cut(err.Error(), ": ")
		verdict.MissingField = hook.Printable(pathOf(stepTo(node, key)), longestField)
		return verdict
	}

	cause := knownCause.FindString(verdict.Problem)
	switch cause {
	case "":
		cause = "its preview says why"
	case "no such overload":
		cause += " (a value has another type than the filter expects)"
	}
	place := ""
	if node != nil {
		place = " " + describePlace(f.tree.SourceInfo().GetStartLocation(node.ID()))
	}
	verdict.Cause = "the filter fails" + place + ": " + cause
	return verdict
}

// nodeOf returns the node at which an error arose, or nil.
func (f *Filter) nodeOf(err error) (found ast.Expr) {
	located, isLocated := errors.AsType[*types.Err](err)
	if !isLocated {
		return nil
	}
	ast.PostOrderVisit(f.tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.ID() == located.NodeID() {
			found = node
		}
	}))
	return found
}

// stepTo returns the part of a path, such as data.a.b, that ends with a key. CEL reports only the key and the whole path.
// If the key is not written in the filter then it came from the event, and the whole path is returned instead.
func stepTo(path ast.Expr, key string) ast.Expr {
	if path == nil {
		return nil
	}
	var found ast.Expr
	ast.PostOrderVisit(path, ast.NewExprVisitor(func(node ast.Expr) {
		isField := node.Kind() == ast.SelectKind && node.AsSelect().FieldName() == key
		isIndex := node.AsCall().FunctionName() == operators.Index && isLiteral(node.AsCall().Args()[1], key)
		if isField || isIndex {
			found = node
		}
	}))
	if found == nil {
		return path
	}
	return found
}

func isLiteral(node ast.Expr, text string) bool {
	return node.Kind() == ast.LiteralKind && keyText(node.AsLiteral()) == text
}

// pathOf writes a path as the filter has it. A part that is not a name, a field or an index is written as an ellipsis.
func pathOf(node ast.Expr) string {
	switch {
	case node == nil:
		return "…"
	case node.Kind() == ast.IdentKind:
		return strings.TrimPrefix(node.AsIdent(), "event.")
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
