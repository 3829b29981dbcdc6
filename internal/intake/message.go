package intake

import (
	"bytes"
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

// Message reads what came from a queue. The event has an id. Even with an error it has its org, if that could be read.
func Message(message *hook.SourceMessage) (event Event, err error) {
	var head struct {
		SpecVersion jsontext.Value `json:"specversion"`
		Org         strictjson.ID  `json:"org"`
	}
	attributes := attributesIn(message.Header)
	switch org := attributes["org"]; {
	case len(message.Body) > hook.MaxSourceMessageBytes:
		head.Org = strictjson.ID(org)
		err = hook.Refuse(hook.CodeTooLarge, "the message is larger than the limit of 2 MiB")
	case attributes["specversion"] != "":
		head.Org = strictjson.ID(org)
		event, err = fromAttributes(attributes, message.Header.Get("Content-Type"), bytes.Clone(message.Body))
	case strictjson.DecodeSome(message.Body, &head) == nil && head.SpecVersion != nil:
		event, err = structured(message.Body)
	default:
		event, err = item(message.Body)
	}
	event.Org, event.ID = new(cmp.Or(hook.OrgName(head.Org), message.DefaultOrg)), cmp.Or(event.ID, derivedID(message.ID))
	if err == nil && *event.Org == "" {
		err = hook.Invalid("org", "is required, since the source has none")
	}
	return event, err
}

func item(body []byte) (Event, error) {
	var given struct {
		Org    strictjson.ID `json:"org"`
		ID     *string       `json:"id"`
		Type   string        `json:"type"`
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
