package expr

import (
	"bytes"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Subject is an event that is prepared for filtering. It caches the parsed data, so that filters share the parsing
// work. Parsing does not count against a filter's limit, so sharing a Subject changes no result.
type Subject struct {
	event *hook.Event
	// data is keyed by the address of the JSON text's first byte, so API versions that share the same text share one
	// entry.
	data map[*byte]*sharedData
	// running is the current filter's run.
	running *run
}

// sharedData is the event's data in one or more API versions.
type sharedData struct {
	eventData
	// size is an upper bound on the number of values in the data, plus one for every bytesPerStep bytes.
	size int64
}

// NewSubject prepares an event for any number of filters, which must run one at a time.
func NewSubject(event *hook.Event) *Subject {
	return &Subject{event: event, data: map[*byte]*sharedData{}}
}

func (s *Subject) dataIn(version string) *sharedData {
	event := s.event.In(version)
	key := &event.Data[0]
	if s.data[key] != nil {
		return s.data[key]
	}

	text := event.AsJSON().Data
	data := &sharedData{size: countValues(text) + int64(len(text))/bytesPerStep}
	data.root.text = text
	data.onParse = func(steps int64) { s.running.tick(steps) }
	s.data[key] = data
	return data
}

// countValues returns an upper bound on the number of values in the JSON text, without parsing it.
func countValues(text []byte) int64 {
	values := 1
	for _, mark := range []string{",", "[", "{"} {
		values += bytes.Count(text, []byte(mark))
	}
	return int64(values)
}
