package intake

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

// CloudEvent reads an HTTP request if it is one, in structured or in binary mode.
func CloudEvent(header http.Header, body []byte) (event Event, isOne bool, err error) {
	contentType := header.Get("Content-Type")
	if strings.HasPrefix(strings.ToLower(contentType), "application/cloudevents") {
		event, err = structured(body)
		return event, true, err
	}
	if header.Get("Ce-Specversion") == "" {
		return event, false, nil
	}
	headers := hook.Headers{}
	for name, values := range header {
		if headers[name], err = url.PathUnescape(values[0]); err != nil { // the binding asks for escapes, and not every library makes them
			headers[name] = values[0]
		}
	}
	event, err = fromAttributes(attributesIn(headers), contentType, body)
	return event, true, err
}

// attributesIn takes the prefixes of the bindings for HTTP, Kafka and AMQP.
func attributesIn(headers hook.Headers) map[string]string {
	attributes := map[string]string{}
	for name, value := range headers {
		for _, prefix := range []string{"ce-", "ce_", "cloudevents_", "cloudevents:"} {
			if attribute, found := strings.CutPrefix(strings.ToLower(name), prefix); found {
				attributes[attribute] = value
			}
		}
	}
	return attributes
}

func structured(body []byte) (Event, error) {
	var given struct {
		SpecVersion string         `json:"specversion"`
		ID          string         `json:"id"`
		Source      string         `json:"source"`
		Type        string         `json:"type"`
		Subject     string         `json:"subject"`
		Time        string         `json:"time"`
		ContentType string         `json:"datacontenttype"`
		Data        jsontext.Value `json:"data"`
		Base64      *string        `json:"data_base64"`
	}
	err := strictjson.DecodeSome(body, &given)
	data := []byte(given.Data)
	switch {
	case err != nil:
		return Event{}, err
	case given.Base64 != nil && data != nil:
		return Event{}, hook.Invalid("data_base64", "cannot go with data")
	case given.Base64 != nil:
		if data, err = base64.StdEncoding.DecodeString(*given.Base64); err != nil {
			return Event{}, hook.Invalid("data_base64", "is not base64")
		}
	case !isJSON(given.ContentType) && given.Data.Kind() == '"':
		data, _ = jsontext.AppendUnquote(nil, data) // which replaces a lone surrogate
	default:
		given.ContentType = ""
	}
	attributes := map[string]string{"specversion": given.SpecVersion, "id": given.ID, "source": given.Source, "type": given.Type, "subject": given.Subject, "time": given.Time}
	return fromAttributes(attributes, given.ContentType, data)
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	return mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

func fromAttributes(attributes map[string]string, contentType string, data []byte) (Event, error) {
	id := attributes["id"]
	event := Event{Type: attributes["type"], Data: data}
	switch {
	case attributes["specversion"] != "1.0":
		return event, hook.Invalid("specversion", "must be 1.0")
	case id == "" || attributes["source"] == "":
		return event, hook.Invalid("id", "and source are required in a CloudEvent")
	case !utf8.ValidString(id) || !utf8.ValidString(attributes["source"]):
		return event, hook.Invalid("id", "and source must be UTF-8 text")
	case !utf8.Valid(data):
		return event, hook.Invalid("data", "must be JSON or UTF-8 text")
	case !isJSON(contentType):
		event.Data, _ = jsontext.AppendQuote(nil, data) // it is UTF-8
		event.ContentType = contentType
	case len(data) == 0:
		event.Data = []byte("null")
	case !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return event, hook.Invalid("data", "is not valid JSON, and has no other content type")
	}
	event.ID = derivedID(attributes["source"], id) // two sources may use the same id
	if subject := attributes["subject"]; subject != "" {
		if err := hook.CheckName("subject", subject); err != nil {
			return event, err
		}
		event.Object = &hook.Object{Type: "subject", ID: subject}
	}
	if text := attributes["time"]; text != "" {
		at, err := hook.ParseTime(text)
		if event.CreatedAt = &at; err != nil {
			return event, hook.Invalid("time", "%s", err)
		}
	}
	return event, nil
}
