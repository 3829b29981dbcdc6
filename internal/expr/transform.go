package expr

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The extensions' versions are fixed, so that a saved expression keeps its meaning and no function comes in unweighed.
var transformEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := plainNumbers()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Variable("id", cel.StringType), cel.Variable("created_at", cel.TimestampType), cel.ParserExpressionSizeLimit(hook.MaxTransformBytes),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)), ext.Strings(ext.StringsVersion(5)), ext.Lists(ext.ListsVersion(2)), ext.Encoders(ext.EncodersVersion(0)),
		ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)), ext.Bindings(ext.BindingsVersion(0)),
		cel.Function("json.encode", cel.Overload("json_encode", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			text, err := appendJSON(nil, value)
			if err != nil {
				return types.WrapErr(err)
			}
			return types.String(text)
		}))))
})

// CheckTransform refuses a transformation that could work on no event, and says where.
func CheckTransform(transform hook.Transform) error {
	const field = "transform.body"
	env, err := transformEnvironment()
	if err = cmp.Or(err, transform.Check()); err != nil || transform.Body == "" {
		return err
	}
	tree, err := check(env, field, transform.Body)
	if err != nil {
		return err
	}
	switch gives := tree.OutputType(); gives.Kind() {
	case types.MapKind, types.ListKind, types.DynKind:
	case types.StringKind:
		if transform.ContentType == "" {
			return hook.Invalid("transform.content_type", "is required where the body is a string")
		}
	default:
		return hook.Invalid(field, "at line 1, column 1: gives %s, and must give a map, a list or a string", gives)
	}
	if _, err := plan(transform.Body); err != nil {
		return hook.Invalid(field, "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	return nil
}

// program is a transformation that is ready to run. It is safe for concurrent use.
type program struct {
	cel.Program
	source   *ast.SourceInfo
	operands int
}

// plan leaves the types unchecked, so that each call goes by the values that it gets, as in data.total * 2.
func plan(source string) (*program, error) {
	env, err := transformEnvironment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	metered, operands := meterNodes(tree.NativeRep())
	planned, err := env.Program(tree, cel.CustomDecoratorV2(limitMatches), cel.CustomDecoratorV2(mixNumbers), cel.CustomDecoratorV2(metered))
	return &program{planned, tree.NativeRep().SourceInfo(), operands}, err
}

// programs are by their source, of which sourceBytes has gone in since they were last dropped.
var (
	programs    sync.Map
	sourceBytes atomic.Int64
)

func programOf(source string, effort Effort) (*program, error) {
	const quickToPlan, mostSourceBytes, bytesBesideSource = 1 << 10, 512 << 10, 256
	if known, found := programs.Load(source); found {
		return known.(*program), nil
	}
	if effort == Light && len(source) > quickToPlan {
		return nil, ErrHeavy
	}
	planned, err := plan(source)
	if err != nil {
		return nil, err
	}
	if sourceBytes.Add(int64(len(source)+bytesBesideSource)) > mostSourceBytes {
		programs.Clear()
		sourceBytes.Store(0)
	}
	programs.Store(source, planned)
	return planned, nil
}

// ErrHeavy says that a transformation needs more than a [Light] effort.
var ErrHeavy = errors.New("the transformation needs a processor")

// TransformError is why a transformation gave no body. Its Error quotes none of the event, so it may be stored and logged.
type TransformError struct {
	reason string
	// Detail may quote the event.
	Detail string
}

func (f *TransformError) Error() string { return "the transformation " + f.reason }

func fails(reason string) *TransformError {
	return &TransformError{reason, "the transformation " + reason}
}

// Transform returns the body for an event, which is the same each time. Its error is [ErrHeavy] or a [*TransformError].
func Transform(transform hook.Transform, event *hook.Event, effort Effort) (body []byte, err error) {
	planned, err := programOf(transform.Body, effort)
	if errors.Is(err, ErrHeavy) {
		return nil, err
	} else if err != nil {
		return nil, fails("is not valid any more; save it again")
	}
	run := &evaluation{event: event, left: int64(effort), operands: make([]ref.Val, planned.operands), began: time.Now()}
	run.reader = reader{charge: run.charge, number: exactNumber}
	defer func() {
		if cause := recover(); cause != nil && run.left >= 0 {
			panic(cause)
		} else if run.left < 0 && effort == Light {
			body, err = nil, ErrHeavy
		} else if run.left < 0 {
			body, err = nil, fails("costs too much on this event")
		}
	}()
	result, _, err := planned.Eval(run)
	if err != nil {
		return nil, planned.explain(err, transform.Body)
	}
	switch run.charge(run.weigh(result)); result := result.(type) {
	case traits.Mapper, traits.Lister:
		body, err = appendJSON(nil, result)
	case types.String:
		if body = []byte(result); transform.ContentType == "" {
			return nil, fails("gives a string, and has no content_type")
		}
	default:
		return nil, fails("gives " + result.Type().TypeName() + ", not a map, a list or a string")
	}
	switch {
	case err != nil:
		return nil, fails("gives " + err.Error())
	case len(body) > hook.MaxDataBytes:
		return nil, fails("gives more than 1 MiB")
	}
	return body, nil
}

func (p *program) explain(err error, source string) *TransformError {
	place, detail := "", hook.Printable(err.Error(), hook.MaxNameBytes)
	if located, ok := errors.AsType[*types.Err](err); ok && located.NodeID() > 0 {
		place = " " + describePlace(p.source.GetStartLocation(located.NodeID()))
	}
	cause := cmp.Or(missingField.FindString(detail), knownCause.FindString(detail), "its preview says why")
	if key, isMissing := strings.CutPrefix(detail, "no such key: "); isMissing && strings.Contains(source, key) {
		cause = detail
	}
	return &TransformError{"fails" + place + ": " + cause, "the transformation fails" + place + ": " + detail}
}

// evaluation is one run of a transformation: its variables, and what is left of its effort.
type evaluation struct {
	event  *hook.Event
	data   node
	reader reader
	left   int64
	began  time.Time
	// operands has the latest value of each.
	operands []ref.Val
}

// evaluationName is no name that an expression could spell.
const evaluationName = "#evaluation"

func (e *evaluation) Parent() interpreter.Activation { return nil }

func (e *evaluation) ResolveName(name string) (any, bool) {
	switch name {
	case evaluationName:
		return e, true
	case "event.type":
		return types.String(e.event.Type), true
	case "id":
		return types.String(e.event.ID), true
	case "created_at":
		return types.Timestamp{Time: e.event.CreatedAt.UTC()}, true
	case "data":
		if e.data.text == nil {
			e.data.text = e.dataAsJSON()
		}
		return e.reader.NativeToValue(&e.data), true
	case "object":
		return objectOf(e.event), true
	}
	return nil, false
}

// dataAsJSON charges for reading text, which [hook.Event.AsJSON] may have to copy whole.
func (e *evaluation) dataAsJSON() []byte {
	if e.event.ContentType != "" {
		e.charge(int64(len(e.event.Data)) / (4 * textPerUnit))
	}
	return e.event.AsJSON().Data
}

// objectOf returns the value of the variable "object".
func objectOf(event *hook.Event) ref.Val {
	if event.Object.IsZero() {
		return types.NullValue
	}
	fields := map[string]string{"type": event.Object.Type, "id": event.Object.ID}
	return types.NewStringStringMap(types.DefaultTypeAdapter, fields)
}
