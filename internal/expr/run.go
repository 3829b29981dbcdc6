package expr

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An expression's work is counted in steps. A step is one node of a loop's body, one value, or 16 bytes of text.
const (
	bytesPerStep = 16
	// stepsPerCheckpoint steps take about a tenth of a millisecond.
	stepsPerCheckpoint = 2048
	// maxStepsAtOnce limits a single call that cannot stop at a checkpoint and has superlinear running time.
	maxStepsAtOnce = 5_000_000
	// maxBuiltBytes limits the memory of the lists, maps and text that a run has built and may still be using. A run's
	// bytesLimit may be lower.
	maxBuiltBytes = 64 << 20
)

// These errors say which limit stopped a run.
var (
	errTooManySteps = errors.New("too many steps")
	errTooMuchBuilt = errors.New("too much memory")
)

// run is one run of a program on an event. It gives CEL the variables, and counts the work against the limits.
type run struct {
	event *hook.Event
	data  *eventData

	stepsLeft  int64
	bytesLimit int64
	// builtBytes is the memory of the values that the run has built, apart from boundBytes.
	builtBytes int64
	// boundBytes is the memory of the values that are bound by cel.bind. They are not freed at the end of a loop
	// iteration.
	boundBytes int64

	// checkpoint may be nil. Otherwise it is called every stepsPerCheckpoint steps, and its error stops the run.
	checkpoint           func() error
	stepsSinceCheckpoint int64
	// stopped is why the run ended early: errTooManySteps, errTooMuchBuilt, or the checkpoint's error.
	stopped error

	// operands and savedBytes carry values from one node to a later node. The [meter] assigns their indexes.
	operands   []ref.Val
	savedBytes []int64
	// patterns has the pattern that each call of matches() used last, by the id of the call.
	patterns map[int64]usedPattern
}

// evaluate runs a program. If the run ends early, the error is r.stopped.
func (r *run) evaluate(p *program) (ref.Val, error) {
	r.operands = slices.Clone(p.meter.operands)
	r.savedBytes = make([]int64, p.meter.savedCount)

	result, _, err := p.planned.Eval(r)
	if r.stopped != nil {
		return nil, r.stopped
	}
	return result, err
}

// stop ends the run in the way that CEL's own limits do: with a panic, from which Eval recovers.
func (r *run) stop(reason error) {
	r.stopped = reason
	panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
}

// runVariable is the variable through which a node finds its run. It is not a valid identifier, so no expression can
// read it.
const runVariable = "#run"

func runOf(frame *interpreter.ExecutionFrame) *run {
	found, _ := frame.ResolveName(runVariable)
	return found.(*run)
}

// Parent implements [interpreter.Activation].
func (r *run) Parent() interpreter.Activation {
	return nil
}

// ResolveName implements [interpreter.Activation].
func (r *run) ResolveName(name string) (any, bool) {
	switch name {
	case runVariable:
		return r, true
	case typeVariable:
		return types.String(r.event.Type), true
	case dataVariable:
		return r.data.value(), true
	case objectVariable:
		return objectOf(r.event), true
	case idVariable:
		return types.String(r.event.ID), true
	case createdAtVariable:
		return types.Timestamp{Time: r.event.CreatedAt.UTC()}, true
	}
	return nil, false
}

func objectOf(event *hook.Event) ref.Val {
	if event.Object.IsZero() {
		return types.NullValue
	}
	fields := map[string]string{"type": event.Object.Type, "id": event.Object.ID}
	return types.NewStringStringMap(types.DefaultTypeAdapter, fields)
}

// charge counts steps against the limit, before they are taken.
func (r *run) charge(steps int64) {
	r.stepsLeft -= steps
	if r.stepsLeft < 0 {
		r.stop(errTooManySteps)
	}
	r.tick(steps)
}

// chargeAtOnce is like [run.charge], for a single call that cannot stop at a checkpoint. It also enforces
// maxStepsAtOnce.
func (r *run) chargeAtOnce(steps int64) {
	if steps > maxStepsAtOnce {
		r.stop(errTooManySteps)
	}
	r.charge(steps)
}

// tick calls the checkpoint when it is due. It counts nothing against the limit.
func (r *run) tick(steps int64) {
	r.stepsSinceCheckpoint += steps
	if r.stepsSinceCheckpoint < stepsPerCheckpoint || r.checkpoint == nil {
		return
	}
	r.stepsSinceCheckpoint = 0
	if err := r.checkpoint(); err != nil {
		r.stop(err)
	}
}

// requireRoom stops the run unless it may build this many more bytes. It is called before they are allocated.
func (r *run) requireRoom(bytes int64) {
	if r.builtBytes+r.boundBytes+bytes > r.bytesLimit {
		r.stop(errTooMuchBuilt)
	}
}

// build counts memory against the limit.
func (r *run) build(bytes int64) {
	r.requireRoom(bytes)
	r.builtBytes += bytes
}
