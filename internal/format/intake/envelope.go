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

// gzipMagic is the first two bytes of gzip data.
const gzipMagic = "\x1f\x8b"

// envelope is a wrapper that a messaging system, such as SNS or EventBridge, has put around a message.
type envelope struct {
	// name describes the envelope in error messages: which system made it, and which field must contain the event.
	name    string
	content hook.SourceMessage
}

// unwrap returns the envelope of a message, with the inner message as its content, or nil if there is no envelope. If
// the envelope cannot contain an event, the error names the envelope and says how to fix the publisher.
func unwrap(message hook.SourceMessage, body members) (*envelope, error) {
	newEnvelope := func(name string, content []byte) (*envelope, error) {
		message.Body = content
		return &envelope{name: name, content: message}, nil
	}

	switch {
	case body.has("specversion"), body.has("type"):
		return nil, nil // This is an event.
	case body.has("Type", "TopicArn", "Message"):
		return unwrapSNS(message, body)
	case body.has("detail-type", "detail"):
		return newEnvelope("EventBridge's envelope, whose detail must be an event", body.value("detail"))
	case body.has("messageType", "message"):
		return newEnvelope("MassTransit's envelope, whose message must be an event", body.value("message"))
	case body.has("pattern", "data"):
		return newEnvelope("NestJS's envelope, whose data must be an event", body.value("data"))
	case body.has("requestContext", "responsePayload"):
		return newEnvelope("a Lambda destination's record, whose responsePayload must be an event",
			body.value("responsePayload"))
	case body.has("schema", "payload"):
		payload := body.value("payload")
		if payload.Kind() == '"' {
			payload = []byte(textOf(payload))
		}
		return newEnvelope("Kafka Connect's envelope, whose payload must be an event", payload)
	case body.has("op", "source", "after"):
		return nil, envelopeError("a Debezium change record", "use Debezium's outbox event router, or Arauto's outbox")
	case isS3Pointer(message.Body):
		return nil, envelopeError("the SQS extended client's pointer to S3", "send the event itself, of up to 1 MiB")
	case bytes.HasPrefix(message.Body, []byte(gzipMagic)):
		return nil, envelopeError("compressed with gzip", "send it uncompressed")
	case len(message.Body) > registryPrefixBytes && message.Body[0] == 0:
		content := message.Body[registryPrefixBytes:]
		if membersOf(content) == nil {
			return nil, envelopeError("in a schema registry's binary format, such as Avro", "serialize it as JSON")
		}
		return newEnvelope("a schema registry's framing, whose JSON must be an event", content)
	default:
		return nil, nil
	}
}

// isS3Pointer reports whether a body is the reference that the SQS extended client sends in place of a large message.
// The reference is a JSON list that starts with a Java class name.
func isS3Pointer(body []byte) bool {
	const maxClassNameBytes = 100
	start := body[:min(len(body), maxClassNameBytes)]
	return isList(body) && bytes.Contains(start, []byte(`S3Pointer"`))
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
			// The header and the attribute name different orgs. Clear the value, so that namedOrg rejects the message.
			value = ""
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
