package intake

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Part is one event of a message from a queue. Only a batch has more or fewer than one.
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

// Read reads a message that came from a queue.
func Read(message hook.SourceMessage) []Part {
	if len(message.Body) > hook.MaxSourceMessageBytes {
		start := message
		start.Body = message.Body[:hook.MaxSourceMessageBytes]
		part := readEvent(start, modeOf(start.Header, start.Body), membersOf(start.Body))
		part.Message = message
		part.Err = hook.Errorf(hook.CodeTooLarge, "the message is larger than the limit of 2 MiB")
		return []Part{part}
	}
	parts, isBatch := readContent(message, maxEnvelopes)
	if !isBatch {
		parts[0].Message = message // with its envelopes
	}
	return parts
}

func readContent(message hook.SourceMessage, envelopesLeft int) (parts []Part, isBatch bool) {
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
		parts, isBatch = readContent(envelope.content, envelopesLeft-1)
		for i := range parts {
			parts[i].Err = envelope.explain(parts[i].Err)
		}
		return parts, isBatch
	}
	if mode != batchMode {
		return []Part{readEvent(message, mode, fields)}, false
	}
	parts, err = readBatch(message)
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
	headers := hook.Headers{}
	for name, value := range batch.Header {
		if IsOrgHeader(name) {
			// A name that is too long is cut to one that still is.
			headers[name] = value[:min(len(value), 2*hook.MaxNameBytes)]
		}
	}
	if modeOfContentType(declaredContentType(batch.Header)) == batchMode {
		headers["Content-Type"] = structuredContentType
	}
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
			return nil, hook.Errorf(hook.CodeMalformed, "the batch's item %d holds another batch", i)
		}
		parts[i] = own[0]
		parts[i].Message = message
	}
	return parts, nil
}

// readEvent reads a message that is one event, with no envelope. The fields are those of its body.
func readEvent(message hook.SourceMessage, mode mode, fields members) Part {
	var event Event
	var err error
	switch {
	case mode == binaryMode:
		fields = nil // The body is only data.
		event, err = fromAttributes(attributesIn(message.Header), contentTypeIn(message.Header), bytes.Clone(message.Body))
		if err != nil {
			attributes := attributesIn(message.Header)
			event = outlineCloudEvent(func(name string) string { return attributes[name] })
		}
	case mode == structuredMode || fields.has("specversion"):
		event, err = structured(message.Body, fields)
		if err != nil {
			event = outlineCloudEvent(fields.text)
		}
	case len(fields) > maxMembers:
		err = hook.Errorf(hook.CodeLimitExceeded, "the event has more than %d fields", maxMembers)
	default:
		event, err = item(message.Body)
		if err != nil {
			event = outlineItem(fields)
		}
	}
	if event.ID == nil {
		event.ID = derivedID(message.ID)
	}

	org, orgErr := namedOrg(message.Header, fields)
	switch {
	case orgErr != nil:
		err = orgErr
	case org == "" && message.DefaultOrg != "":
		org = message.DefaultOrg
	case org == "" && err == nil:
		err = hook.Invalid("org", "is required, since the source has none")
	}
	event.Org = &org
	return Part{Message: message, Event: event, Err: err}
}

// outlineCloudEvent returns what a CloudEvent that is not valid says about itself.
func outlineCloudEvent(attribute func(name string) string) Event {
	event := Event{ID: derivedID(attribute("source"), attribute("id")), Type: attribute("type")}
	if subject := attribute("subject"); subject != "" {
		event.Object = &hook.Object{Type: "subject", ID: subject}
	}
	return event
}

// outlineItem returns what an event that is not valid says about itself.
func outlineItem(fields members) Event {
	event := Event{Type: fields.text("type")}
	if id := fields.text("id"); id != "" {
		event.ID = &id
	}
	if object := membersOf(fields.value("object")); object != nil {
		event.Object = &hook.Object{Type: object.text("type"), ID: object.text("id")}
	}
	channels, _ := itemsOf(fields.value("channels")) // as many as can be read
	for _, channel := range channels {
		event.Channels = append(event.Channels, textOf(channel))
	}
	return event
}

func item(body []byte) (Event, error) {
	var given struct {
		Org    jsontext.Value `json:"org"` // which namedOrg reads
		ID     *string        `json:"id"`
		Type   string         `json:"type"`
		Object *struct {
			Type string `json:"type"`
			ID   string `json:"id"`
		} `json:"object"`
		APIVersion    *string                   `json:"api_version"`
		CreatedAt     *time.Time                `json:"created_at"`
		Data          jsontext.Value            `json:"data"`
		DataByVersion map[string]jsontext.Value `json:"data_by_version"`
		Channels      hook.Channels             `json:"channels"`
		ContentType   string                    `json:"content_type"`
	}
	err := strictjson.Decode(body, &given)
	event := Event{
		ID: given.ID, Type: given.Type, Object: (*hook.Object)(given.Object), APIVersion: given.APIVersion, CreatedAt: given.CreatedAt, Data: given.Data,
		DataByVersion: map[string][]byte{}, Extras: hook.Extras{Channels: given.Channels, ContentType: given.ContentType},
	}
	for version, data := range given.DataByVersion {
		event.DataByVersion[version] = data
	}
	return event, err
}
