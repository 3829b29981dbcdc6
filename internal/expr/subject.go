package expr

import (
	"bytes"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Subject is an event as filters see it. What one filter has parsed of its data, the next filter need not parse again.
// Parsing counts against no filter's limit, so sharing a Subject changes no result.
type Subject struct {
	event *hook.Event
	// data is by the address of each text's first byte, because most API versions share the event's own data.
	data map[*byte]*sharedData
	// running is the run of the filter that is looking at the event.
	running *run
}

// sharedData is the event's data in one or more API versions.
type sharedData struct {
	eventData
	// size is at least the number of values in the data, plus one for every 16 bytes.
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

// countValues returns at least the number of values in some JSON, without parsing it.
func countValues(text []byte) int64 {
	values := 1
	for _, mark := range []string{",", "[", "{"} {
		values += bytes.Count(text, []byte(mark))
	}
	return int64(values)
}
