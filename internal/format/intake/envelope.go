package intake

import (
	"bytes"
	"encoding/base64"
	"errors"
	"maps"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// registryPrefixBytes is the length of a schema registry's prefix: a zero byte, and the schema's id.
const registryPrefixBytes = 5

// envelope is what a system that carried a message has put around it.
type envelope struct {
	// name says which system made the envelope, and where in it the event must be.
	name    string
	content hook.SourceMessage
}

// unwrap returns the message inside a carrier's envelope, or nil if there is no envelope.
// An envelope that cannot contain an event gives an error that names it and the fix.
func unwrap(message hook.SourceMessage, body members) (*envelope, error) {
	containing := func(name string, content []byte) (*envelope, error) {
		message.Body = content
		return &envelope{name: name, content: message}, nil
	}

	switch {
	case body.has("specversion"), body.has("type"):
		return nil, nil // This is an event.
	case body.has("Type", "TopicArn", "Message"):
		return unwrapSNS(message, body)
	case body.has("detail-type", "detail"):
		return containing("EventBridge's envelope, whose detail must be an event", body.value("detail"))
	case body.has("messageType", "message"):
		return containing("MassTransit's envelope, whose message must be an event", body.value("message"))
	case body.has("pattern", "data"):
		return containing("NestJS's envelope, whose data must be an event", body.value("data"))
	case body.has("requestContext", "responsePayload"):
		return containing("a Lambda destination's record, whose responsePayload must be an event",
			body.value("responsePayload"))
	case body.has("schema", "payload"):
		payload := body.value("payload")
		if payload.Kind() == '"' {
			payload = []byte(textOf(payload))
		}
		return containing("Kafka Connect's envelope, whose payload must be an event", payload)
	case body.has("op", "source", "after"):
		return nil, envelopeError("a Debezium change record", "use Debezium's outbox event router, or Arauto's outbox")
	case isList(message.Body) && bytes.Contains(message.Body[:min(len(message.Body), 100)], []byte(`S3Pointer"`)):
		return nil, envelopeError("the SQS extended client's pointer to S3", "send the event itself, of up to 1 MiB")
	case bytes.HasPrefix(message.Body, []byte{0x1f, 0x8b}):
		return nil, envelopeError("compressed with gzip", "send it uncompressed")
	case len(message.Body) > registryPrefixBytes && message.Body[0] == 0:
		content := message.Body[registryPrefixBytes:]
		if membersOf(content) == nil {
			return nil, envelopeError("in a schema registry's binary format, such as Avro", "serialize it as JSON")
		}
		return containing("a schema registry's framing, whose JSON must be an event", content)
	default:
		return nil, nil
	}
}

func envelopeError(what, fix string) error {
	return hook.Errorf(hook.CodeMalformed, "the message is %s; %s", what, fix)
}

// unwrapSNS returns the message as SNS's raw message delivery would have sent it.
func unwrapSNS(message hook.SourceMessage, body members) (*envelope, error) {
	if body.text("Type") != "Notification" {
		return nil, envelopeError("SNS's notice about a subscription", "confirm the subscription in AWS if it is new")
	}
	message.Body = []byte(body.text("Message"))

	// SNS may deliver a notification twice, and the queue then has it under two ids.
	id := body.text("MessageId")
	if id != "" {
		message.ID = "SNS " + *derivedID(body.text("TopicArn"), id)
	}

	headers := hook.Headers{}
	maps.Copy(headers, message.Header)
	for _, attribute := range membersOf(body.value("MessageAttributes")) {
		value := snsAttributeText(membersOf(attribute.value))
		earlier, isRepeated := headers[attribute.name]
		if isRepeated && earlier != value && IsOrgHeader(attribute.name) {
			value = "" // Two orgs are an error, as an empty one is.
		}
		headers[attribute.name] = value
	}
	message.Header = headers
	return &envelope{name: "SNS's envelope, whose Message must be an event", content: message}, nil
}

func snsAttributeText(attribute members) string {
	if attribute.text("Type") != "Binary" {
		return attribute.text("Value")
	}
	decoded, err := base64.StdEncoding.DecodeString(attribute.text("Value"))
	if err != nil {
		return ""
	}
	return string(decoded)
}

// explain adds the envelope's name to an error about its content.
func (e *envelope) explain(err error) error {
	cause, isInputError := errors.AsType[*hook.Error](err)
	if !isInputError {
		return err
	}
	explained := *cause
	explained.Message += " (inside " + e.name + ")"
	return &explained
}
