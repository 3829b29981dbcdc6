package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// maxBuiltBytes bounds the lists, maps and text that a filter has built and may still hold.
	maxBuiltBytes = 64 << 20
	// stepsPerCheckpoint take about a tenth of a millisecond.
	stepsPerCheckpoint = 2048

	causeTooManySteps = "the filter exceeds its limit: it reads the event many times over, as a loop inside a loop does"
	causeTooMuchBuilt = "the filter exceeds its limit: it builds more than 64 MiB of lists, maps and text"
)

// filterRun is one run of a filter on an event: its variables, and what it has used of its limits.
type filterRun struct {
	event *hook.Event
	data  *dataTree

	stepsLeft  int64
	builtBytes int64
	// slots carry a number from one node to a later one. [filterCosts] gives them out.
	slots []int64
	// patterns are those that this run has used, by the id of the call.
	patterns map[int64]usedPattern
	// exceeded is the cause, once a limit has been passed.
	exceeded string

	checkpoint           func() error
	stepsSinceCheckpoint int64
	// stopped is the checkpoint's error.
	stopped error
}

// Parent implements [interpreter.Activation].
func (r *filterRun) Parent() interpreter.Activation { return nil }

// ResolveName implements [interpreter.Activation].
func (r *filterRun) ResolveName(name string) (any, bool) {
	switch name {
	case evaluationName:
		return r, true
	case "event.type":
		return types.String(r.event.Type), true
	case "object":
		return objectOf(r.event), true
	case "data":
		return r.data.reader.NativeToValue(&r.data.root), true
	}
	return nil, false
}

// charge counts steps against the limit, before they are taken.
func (r *filterRun) charge(steps int64) {
	r.stepsLeft -= steps
	if r.stepsLeft < 0 {
		r.exceeded = causeTooManySteps
		tooCostly()
	}
	r.tick(steps)
}

// tick calls the checkpoint when it is due. It counts nothing against the limit.
func (r *filterRun) tick(steps int64) {
	r.stepsSinceCheckpoint += steps
	if r.stepsSinceCheckpoint < stepsPerCheckpoint || r.checkpoint == nil {
		return
	}
	r.stepsSinceCheckpoint = 0
	r.stopped = r.checkpoint()
	if r.stopped != nil {
		panic(interpreter.EvalCancelledError{Cause: interpreter.ContextCancelled})
	}
}

// build counts memory against the limit, before it is allocated.
func (r *filterRun) build(bytes int64) {
	r.builtBytes += bytes
	if r.builtBytes > maxBuiltBytes {
		r.exceeded = causeTooMuchBuilt
		tooCostly()
	}
}

// weigh returns the steps that it takes to read the whole of a value.
// The event's own lists and maps know their size. Others are walked to find it, and the walk is charged.
func (r *filterRun) weigh(value ref.Val) (steps int64) {
	switch value := value.(type) {
	case *object:
		return value.size
	case *list:
		return value.size
	case traits.Iterable:
		mapper, isMap := value.(traits.Mapper)
		for members := value.Iterator(); members.HasNext() == types.True; {
			r.charge(1)
			member := members.Next()
			steps += 1 + r.weigh(member)
			if isMap {
				steps += r.weigh(mapper.Get(member))
			}
		}
		return steps
	}
	return weighText(value)
}

// weighText gives 0 for what is not text. A name or an id takes no longer to read than any other step does.
func weighText(value ref.Val) int64 {
	return max(0, textLength(value)-hook.MaxNameBytes) / textPerUnit
}

func textLength(value ref.Val) int64 {
	switch value := value.(type) {
	case types.String:
		return int64(len(value))
	case types.Bytes:
		return int64(len(value))
	}
	return 0
}

// inOrder gives a loop the keys of a map in a fixed order. In Go's random order, the same
// loop could end sooner or later, or meet another error first, from one run to the next.
func (r *filterRun) inOrder(value ref.Val) ref.Val {
	mapper, isMap := value.(traits.Mapper)
	_, isData := value.(*object)
	if isData || !isMap {
		return value
	}
	keys := sortedKeys(mapper)
	for _, key := range keys {
		r.charge(1 + weighText(key))
	}
	return &orderedMap{mapper, keys}
}
