package intake

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// structured reads a CloudEvent in its JSON format. The fields are those of the body.
func structured(body []byte, fields members) (Event, error) {
	if len(fields) > maxMembers { // An org that comes after these has not been seen.
		return Event{}, hook.Errorf(hook.CodeLimitExceeded, "the CloudEvent has more than %d attributes", maxMembers)
	}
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
