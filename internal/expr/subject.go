package expr

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Subject is an event as filters see it. What one filter has read of its data, the next need not read again.
// Reading counts against no filter's limit, so sharing a Subject changes no verdict.
type Subject struct {
	event *hook.Event
	// trees are by where the text of each starts, since most API versions share the event's own data.
	trees map[treeKey]*dataTree
	// running is the filter that is looking at the event now.
	running *filterRun
}

// view says which data a filter sees, and how.
type view struct {
	version     string
	roundsUints bool
}

type treeKey struct {
	start       *byte
	roundsUints bool
}

type dataTree struct {
	root   node
	reader reader
	size   int64
}

// NewSubject prepares an event for one filter or many, one at a time.
func NewSubject(event *hook.Event) *Subject {
	return &Subject{event: event, trees: map[treeKey]*dataTree{}}
}

func (s *Subject) tree(seen view) *dataTree {
	event := s.event.In(seen.version)
	key := treeKey{start: &event.Data[0], roundsUints: seen.roundsUints}
	if known := s.trees[key]; known != nil {
		return known
	}

	text := event.AsJSON().Data
	tree := &dataTree{root: node{text: text}, size: sizeOf(text)}
	tree.reader.charge = func(units int64) { s.running.tick(units) }
	tree.reader.number = filterNumber
	if seen.roundsUints {
		tree.reader.number = roundedNumber
	}
	s.trees[key] = tree
	return tree
}

func (s *Subject) newRun(costs *filterCosts, seen view, checkpoint func() error) *filterRun {
	data := s.tree(seen)
	s.running = &filterRun{
		event:      s.event,
		data:       data,
		stepsLeft:  costs.limitOn(data),
		slots:      make([]int64, costs.slots),
		checkpoint: checkpoint,
	}
	return s.running
}
