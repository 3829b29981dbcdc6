package expr

import (
	"errors"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Effort is how many steps a transformation may take.
type Effort int64

const (
	// Light allows about as much CPU time as sending a request takes, so the caller need not reserve a processor.
	Light Effort = 2000
	// Full is the limit on a transformation.
	Full Effort = 300_000
)

const (
	// maxTransformTime is a safety limit for work that the step count misses. It is long, so that a busy machine does
	// not reach it.
	maxTransformTime = 2 * time.Second
	// maxLightSourceBytes is the longest transformation that a [Light] effort will plan.
	maxLightSourceBytes = 1 << 10

	// The cache of programs is bounded by the length of their sources, with a fixed amount added for each program.
	programCacheSourceBytes = 512 << 10
	programOverheadBytes    = 256
)

// ErrHeavy says that a transformation needs more than a [Light] effort.
var ErrHeavy = errors.New("the transformation needs a processor")

// TransformError reports why a transformation produced no body. Its Error method never quotes the event, so the message
// may be stored and logged.
type TransformError struct {
	message string
	// Detail may quote the event, so only the preview shows it.
	Detail string
}

func (e *TransformError) Error() string {
	return e.message
}

func newTransformError(reason string) *TransformError {
	message := "the transformation " + reason
	return &TransformError{message: message, Detail: message}
}

// CheckTransform rejects a transformation that could not work on any event. The error gives the line and the column.
func CheckTransform(transform hook.Transform) error {
	const field = "transform.body"

	if err := transform.Check(); err != nil {
		return err
	}
	if transform.Body == "" {
		return nil
	}

	env, err := transformEnvironment()
	if err != nil {
		return err
	}
	resultType, err := check(env, field, transform.Body)
	if err != nil {
		return err
	}
	switch resultType.Kind() {
	case types.MapKind, types.ListKind, types.DynKind:
	case types.StringKind:
		if transform.ContentType == "" {
			return hook.Invalid("transform.content_type", "is required where the body is a string")
		}
	default:
		return hook.Invalid(field, "at line 1, column 1: gives %s, and must give a map, a list or a string", resultType)
	}

	if _, err := plan(env, transform.Body); err != nil {
		return hook.Invalid(field, "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
	}
	return nil
}

// Transform runs a transformation on an event and returns the body. The result is deterministic. The error is
// [ErrHeavy] or a [*TransformError].
func Transform(transform hook.Transform, event *hook.Event, effort Effort) ([]byte, error) {
	program, err := transformProgram(transform.Body, effort)
	if err != nil {
		return nil, err
	}

	r := newTransformRun(event, effort)
	value, err := r.evaluate(program)
	switch {
	case r.stopped != nil && effort == Light:
		return nil, ErrHeavy
	case r.stopped != nil:
		return nil, newTransformError("costs too much on this event")
	case err != nil:
		failed := program.explain(err)
		start := "the transformation fails" + failed.place + ": "
		return nil, &TransformError{message: start + failed.cause, Detail: start + failed.detail}
	}

	body, err := bodyOf(value, transform.ContentType)
	if err != nil {
		return nil, err
	}
	if len(body) > hook.MaxDataBytes {
		return nil, newTransformError("gives more than 1 MiB")
	}
	return body, nil
}

var transformPrograms = newCache[*program](programCacheSourceBytes)

// transformProgram plans a transformation, or finds it in the cache. Its errors are those of [Transform].
func transformProgram(source string, effort Effort) (*program, error) {
	cached, found := transformPrograms.get(source)
	if found {
		return cached, nil
	}
	if effort == Light && len(source) > maxLightSourceBytes {
		return nil, ErrHeavy
	}

	env, err := transformEnvironment()
	if err != nil {
		return nil, newTransformError("cannot run: " + err.Error())
	}
	planned, err := plan(env, source)
	if err != nil {
		return nil, newTransformError("is not valid any more; save it again")
	}
	transformPrograms.add(source, planned, len(source)+programOverheadBytes)
	return planned, nil
}

// newTransformRun returns a run for a transformation. Unlike a filter's run, it is charged for parsing the data,
// because it does not share the parsed data.
func newTransformRun(event *hook.Event, effort Effort) *run {
	started := time.Now()
	r := &run{
		event:      event,
		stepsLeft:  int64(effort),
		bytesLimit: maxBuiltBytes * int64(effort) / int64(Full),
		checkpoint: func() error {
			if time.Since(started) > maxTransformTime {
				return errTooManySteps
			}
			return nil
		},
	}
	r.data = &eventData{event: event, onParse: r.charge}
	return r
}

// bodyOf turns a transformation's result into a body. The run has read all of the result, so nothing is left to parse.
func bodyOf(value ref.Val, contentType string) ([]byte, error) {
	switch value := value.(type) {
	case traits.Mapper, traits.Lister:
		body, err := appendJSON(nil, value)
		if err != nil {
			return nil, newTransformError("gives " + err.Error())
		}
		return body, nil
	case types.String:
		if contentType == "" {
			return nil, newTransformError("gives a string, and has no content_type")
		}
		return []byte(value), nil
	}
	return nil, newTransformError("gives " + value.Type().TypeName() + ", not a map, a list or a string")
}
