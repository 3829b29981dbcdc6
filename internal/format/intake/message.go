package intake

import (
	"bytes"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Part is one event of a message from a queue. A message has exactly one part, unless it is a batch.
type Part struct {
	// Message is the message to store if the event is rejected or postponed. Calling Read on it returns only this part.
	Message hook.SourceMessage
	// Event always has an id and an org. The org is empty if it could not be read.
	// If Err is set, Event contains the fields that could be read, so that an erasure can find the stored message.
	Event Event
	Err   error
}

// EventID returns the event's id, or "" if the id in the message is invalid.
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
	// If the envelope itself has an "org" field, do not unwrap it, because the org would be lost.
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

// readBatch splits a batch into one message for each item, so that an invalid item does not reject the others.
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
		itemParts, isBatch := readContent(message, maxEnvelopes)
		if isBatch {
			return nil, hook.Errorf(hook.CodeMalformed, "the batch's item %d contains another batch", i)
		}
		parts[i] = itemParts[0]
		parts[i].Message = message
	}
	return parts, nil
}

// itemHeaders returns the headers for each item of a batch. It keeps only the headers that are needed to parse the item
// again.
func itemHeaders(batch hook.Headers) hook.Headers {
	headers := hook.Headers{}
	for name, value := range batch {
		if IsOrgHeader(name) {
			// This header may be stored with every item, so truncate a long value. The truncated value is still too
			// long to be a valid org name.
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

// readFields parses every field of an event except its org. If the event is invalid, the part has the error and the
// fields that could be read.
func readFields(message hook.SourceMessage, mode mode, fields members) Part {
	switch {
	case mode == binaryMode:
		// The data is compacted in place later, and the message must stay as it came.
		event, err := readBinary(message.Header, bytes.Clone(message.Body))
		if err != nil {
			attributes := attributesIn(message.Header)
			return Part{Event: readPartialCloudEvent(func(name string) string { return attributes[name] }), Err: err}
		}
		return Part{Event: event}

	case mode == structuredMode || fields.has("specversion"):
		event, err := readStructured(message.Body, fields)
		if err != nil {
			return Part{Event: readPartialCloudEvent(fields.text), Err: err}
		}
		return Part{Event: event}

	case len(fields) > maxMembers:
		return Part{Err: hook.Errorf(hook.CodeLimitExceeded, "the event has more than %d fields", maxMembers)}

	default:
		event, err := readItem(message.Body)
		if err != nil {
			return Part{Event: readPartialItem(fields), Err: err}
		}
		return Part{Event: event}
	}
}
