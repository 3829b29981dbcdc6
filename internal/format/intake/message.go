package intake

import (
	"bytes"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Part is one event of a message from a queue. A message has exactly one part, unless it is a batch.
type Part struct {
	// Message is what to keep if the event is rejected or postponed. Reading it again gives this part alone.
	Message hook.SourceMessage
	// Event always has an id and an org. The org is empty if it could not be read.
	// If Err is set, the event has as much as could be read, by which an erasure finds it.
	Event Event
	Err   error
}

// EventID returns the event's id, or "" if the message gives an id that no event may have.
func (p *Part) EventID() string {
	if hook.CheckID("id", *p.Event.ID) != nil {
		return ""
	}
	return *p.Event.ID
}

// maxEnvelopes allows for a chain such as EventBridge, SNS and SQS.
const maxEnvelopes = 3

// Read reads a message that came from a queue. A message that is not valid gives one part, with an error.
func Read(message hook.SourceMessage) []Part {
	if len(message.Body) > hook.MaxSourceMessageBytes {
		return []Part{readOversized(message)}
	}
	parts, isBatch := readContent(message, maxEnvelopes)
	if !isBatch {
		parts[0].Message = message // The message is kept with its envelopes.
	}
	return parts
}

// readOversized rejects a message for its size. It reads the start of the message, to find its org and its id.
func readOversized(message hook.SourceMessage) Part {
	start := message
	start.Body = message.Body[:hook.MaxSourceMessageBytes]

	part := readEvent(start, modeOf(start.Header, start.Body), membersOf(start.Body))
	part.Message = message
	part.Err = hook.Errorf(hook.CodeTooLarge, "the message is larger than the limit of 2 MiB")
	return part
}

// readContent opens a message's envelopes, and reads what is inside. It also reports whether that is a batch.
func readContent(message hook.SourceMessage, envelopesLeft int) ([]Part, bool) {
	mode := modeOf(message.Header, message.Body)
	if mode == binaryMode {
		return []Part{readEvent(message, mode, nil)}, false
	}

	fields := membersOf(message.Body)
	rejected := func(err error) []Part {
		part := readEvent(message, mode, fields)
		part.Err = err
		return []Part{part}
	}

	envelope, err := unwrap(message, fields)
	if err != nil {
		return rejected(err), false
	}
	// An org beside an envelope's own fields would be lost with the envelope.
	if envelope != nil && envelopesLeft > 0 && !fields.has("org") {
		parts, isBatch := readContent(envelope.content, envelopesLeft-1)
		for i := range parts {
			parts[i].Err = envelope.explain(parts[i].Err)
		}
		return parts, isBatch
	}

	if mode != batchMode {
		return []Part{readEvent(message, mode, fields)}, false
	}
	parts, err := readBatch(message)
	if err != nil {
		return rejected(err), false
	}
	return parts, true
}

// readBatch makes a message of each item, so that a bad one is rejected alone.
func readBatch(batch hook.SourceMessage) ([]Part, error) {
	items, err := itemsOf(batch.Body)
	if err != nil {
		return nil, err
	}
	headers := itemHeaders(batch.Header)

	parts := make([]Part, len(items))
	for i, body := range items {
		if body.Kind() != '{' {
			return nil, hook.Errorf(hook.CodeMalformed, "the batch's item %d is not an object", i)
		}

		message := batch
		message.ID = fmt.Sprintf("%s #%d", batch.ID, i)
		message.Header = headers
		message.Body = body
		own, isBatch := readContent(message, maxEnvelopes)
		if isBatch {
			return nil, hook.Errorf(hook.CodeMalformed, "the batch's item %d contains another batch", i)
		}
		parts[i] = own[0]
		parts[i].Message = message
	}
	return parts, nil
}

// itemHeaders returns the headers that each item of a batch gets: only those that are needed to read it again.
func itemHeaders(batch hook.Headers) hook.Headers {
	headers := hook.Headers{}
	for name, value := range batch {
		if IsOrgHeader(name) {
			// Every item may be stored with this header, so a long value is cut. It is still too long to be valid.
			headers[name] = value[:min(len(value), 2*hook.MaxNameBytes)]
		}
	}
	if modeOfContentType(declaredContentType(batch)) == batchMode {
		headers["Content-Type"] = structuredContentType
	}
	return headers
}

// readEvent reads a message that is one event, with no envelope. The fields are those of its body.
func readEvent(message hook.SourceMessage, mode mode, fields members) Part {
	if mode == binaryMode {
		fields = nil // The body is only data, so an org in it does not count.
	}
	part := readFields(message, mode, fields)
	part.Message = message
	if part.Event.ID == nil {
		part.Event.ID = derivedID(message.ID)
	}

	org, err := namedOrg(message.Header, fields)
	switch {
	case err != nil:
		part.Err = err
	case org == "" && message.DefaultOrg != "":
		org = message.DefaultOrg
	case org == "" && part.Err == nil:
		part.Err = hook.Invalid("org", "is required, since the source has none")
	}
	part.Event.Org = &org
	return part
}

// readFields reads all of an event but its org. If the event is not valid, the part has the error and an outline.
func readFields(message hook.SourceMessage, mode mode, fields members) Part {
	switch {
	case mode == binaryMode:
		// The data is compacted in place later, and the message must stay as it came.
		event, err := readBinary(message.Header, bytes.Clone(message.Body))
		if err != nil {
			attributes := attributesIn(message.Header)
			return Part{Event: outlineCloudEvent(func(name string) string { return attributes[name] }), Err: err}
		}
		return Part{Event: event}

	case mode == structuredMode || fields.has("specversion"):
		event, err := readStructured(message.Body, fields)
		if err != nil {
			return Part{Event: outlineCloudEvent(fields.text), Err: err}
		}
		return Part{Event: event}

	case len(fields) > maxMembers:
		return Part{Err: hook.Errorf(hook.CodeLimitExceeded, "the event has more than %d fields", maxMembers)}

	default:
		event, err := readItem(message.Body)
		if err != nil {
			return Part{Event: outlineItem(fields), Err: err}
		}
		return Part{Event: event}
	}
}
