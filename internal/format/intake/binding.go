package intake

import (
	"cmp"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// mode is a content mode of the CloudEvents protocol bindings. It says where in a message the event is.
type mode int

const (
	unknownMode mode = iota
	// binaryMode has the attributes in headers, and the data as the body.
	binaryMode
	// structuredMode has the whole event in the body.
	structuredMode
	// batchMode has a list of events in the body.
	batchMode
)

const structuredContentType = "application/cloudevents+json"

func modeOfContentType(contentType string) mode {
	contentType = strings.ToLower(strings.TrimSpace(unquote(contentType)))
	switch {
	case strings.HasPrefix(contentType, "application/cloudevents-batch"):
		return batchMode
	case strings.HasPrefix(contentType, "application/cloudevents"):
		return structuredMode
	default:
		return unknownMode
	}
}

// modeOf returns the content mode of a message. The content type takes precedence, as the bindings require, because a
// structured event may repeat its attributes as headers. modeOf returns unknownMode if the caller must inspect the
// body's fields to decide.
func modeOf(headers hook.Headers, body []byte) mode {
	contentType := declaredContentType(headers)
	declared := modeOfContentType(contentType)
	if declared != unknownMode {
		return declared
	}

	attributes := attributesIn(headers)
	switch {
	case attributes["specversion"] == "" && isList(body):
		return batchMode
	case attributes["specversion"] == "":
		return unknownMode
	case contentType == "" && bodyMatchesHeaders(membersOf(body), attributes):
		return structuredMode
	default:
		return binaryMode
	}
}

// bodyMatchesHeaders reports whether a body is the same CloudEvent that the headers describe.
func bodyMatchesHeaders(body members, attributes map[string]string) bool {
	return body.has("specversion") && body.text("id") == attributes["id"] && body.text("source") == attributes["source"]
}

// declaredContentType returns the content type of the body. Spring's messaging calls the header contentType.
func declaredContentType(headers hook.Headers) string {
	return unquote(cmp.Or(headers.Get("Content-Type"), headers.Get("contentType")))
}

// attributeName returns the name of the CloudEvents attribute in a header. It accepts the header prefixes of the HTTP,
// Kafka and AMQP bindings.
func attributeName(header string) (name string, isAttribute bool) {
	header = strings.ToLower(header)
	for _, prefix := range []string{"ce-", "ce_", "cloudevents_", "cloudevents:"} {
		if name, found := strings.CutPrefix(header, prefix); found {
			return name, true
		}
	}
	return "", false
}

func attributesIn(headers hook.Headers) map[string]string {
	attributes := map[string]string{}
	for header, value := range headers {
		if name, isAttribute := attributeName(header); isAttribute {
			attributes[name] = unquote(value)
		}
	}
	return attributes
}

// unquote reads a header's value that is an HTTP quoted string, and returns any other value as it is.
func unquote(value string) string {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
		return value
	}

	inside := value[1 : len(value)-1]
	var text strings.Builder
	for i := 0; i < len(inside); i++ {
		switch {
		case inside[i] == '"', inside[i] == '\\' && i == len(inside)-1:
			return value // The first and the last quote are not a pair.
		case inside[i] == '\\':
			i++
		}
		text.WriteByte(inside[i])
	}
	return text.String()
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// quote is the reverse of unquote.
func quote(text string) string { return `"` + quoteEscaper.Replace(text) + `"` }
