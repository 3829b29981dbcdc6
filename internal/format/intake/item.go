package intake

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// item is an event in Arauto's own JSON format, as in a batch of the API.
type item struct {
	// Org is only here so that the field is allowed. namedOrg reads it.
	Org           jsontext.Value            `json:"org"`
	ID            *string                   `json:"id"`
	Type          string                    `json:"type"`
	Object        *itemObject               `json:"object"`
	APIVersion    *string                   `json:"api_version"`
	CreatedAt     *time.Time                `json:"created_at"`
	Data          jsontext.Value            `json:"data"`
	DataByVersion map[string]jsontext.Value `json:"data_by_version"`
	Channels      hook.Channels             `json:"channels"`
	ContentType   string                    `json:"content_type"`
}

type itemObject struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func readItem(body []byte) (Event, error) {
	var given item
	if err := strictjson.Decode(body, &given); err != nil {
		return Event{}, err
	}

	event := Event{
		ID:            given.ID,
		Type:          given.Type,
		Object:        (*hook.Object)(given.Object),
		APIVersion:    given.APIVersion,
		CreatedAt:     given.CreatedAt,
		Data:          given.Data,
		DataByVersion: map[string][]byte{},
		Extras:        hook.Extras{Channels: given.Channels, ContentType: given.ContentType},
	}
	for version, data := range given.DataByVersion {
		event.DataByVersion[version] = data
	}
	return event, nil
}

// readPartialItem returns the id, type, object and channels of an invalid event, without validating them.
func readPartialItem(fields members) Event {
	event := Event{Type: fields.text("type")}
	id := fields.text("id")
	if id != "" {
		event.ID = &id
	}
	object := membersOf(fields.value("object"))
	if object != nil {
		event.Object = &hook.Object{Type: object.text("type"), ID: object.text("id")}
	}
	channels, _ := itemsOf(fields.value("channels")) // The channels before an error are still useful.
	for _, channel := range channels {
		event.Channels = append(event.Channels, textOf(channel))
	}
	return event
}
