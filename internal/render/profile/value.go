package profile

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// appender writes one fact about a delivery.
type appender func(dst []byte, delivery *Delivery) []byte

// value is a fact that a profile can name, as text for headers and signed text,
// and as JSON for bodies. Text is nil for those that only a body can hold.
type value struct {
	text, json appender
}

var values = map[string]value{
	"id":                 textValue(func(m *Delivery) string { return m.Event.ID }),
	"type":               textValue(func(m *Delivery) string { return m.Event.Type }),
	"api_version":        textValue(func(m *Delivery) string { return m.Event.APIVersion }),
	"object_type":        textValue(func(m *Delivery) string { return m.Event.Object.Type }),
	"object_id":          textValue(func(m *Delivery) string { return m.Event.Object.ID }),
	"webhook_id":         textValue(func(m *Delivery) string { return m.Webhook.ID }),
	"payload":            textValue(func(m *Delivery) string { return string(m.Webhook.Payload) }),
	"created_at":         textValue(func(m *Delivery) string { return m.Event.CreatedAt.UTC().Format(time.RFC3339) }),
	"sent_at":            textValue(func(m *Delivery) string { return m.SentAt.UTC().Format(time.RFC3339) }),
	"created_at_precise": textValue(func(m *Delivery) string { return m.Event.CreatedAt.UTC().Format("2006-01-02T15:04:05.000000Z") }),
	"org_external_id":    textValue(func(m *Delivery) string { return m.Webhook.OrgExternalID }),
	"created_at_unix":    numberValue(func(m *Delivery) int64 { return m.Event.CreatedAt.Unix() }),
	"timestamp":          numberValue(func(m *Delivery) int64 { return m.SentAt.Unix() }),
	"timestamp_ms":       numberValue(func(m *Delivery) int64 { return m.SentAt.UnixMilli() }),
	"org_id":             numberValue(func(m *Delivery) int64 { return m.Event.OrgID }),
	"delivery_id":        numberValue(func(m *Delivery) int64 { return m.DeliveryID }),
	"sequence":           numberValue(func(m *Delivery) int64 { return m.Sequence }),
	"attempt":            numberValue(func(m *Delivery) int64 { return int64(m.Attempt) }),
	"test":               {text: appendTest, json: appendTest},
	"object":             {json: appendObject},
	"data":               {json: func(dst []byte, m *Delivery) []byte { return append(dst, m.Event.Data...) }},
}

// valuesOfOneEvent are those that a batch does not have.
var valuesOfOneEvent = []string{"type", "api_version", "object_type", "object_id", "created_at", "created_at_precise", "created_at_unix", "delivery_id", "sequence", "attempt"}

func valueNames(textOnly bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return textOnly && values[name].text == nil })
}

func textValue(read func(*Delivery) string) value {
	return value{
		text: func(dst []byte, m *Delivery) []byte { return append(dst, read(m)...) },
		json: func(dst []byte, m *Delivery) []byte { return appendString(dst, read(m)) },
	}
}

func numberValue(read func(*Delivery) int64) value {
	write := func(dst []byte, m *Delivery) []byte { return strconv.AppendInt(dst, read(m), 10) }
	return value{text: write, json: write}
}

func appendTest(dst []byte, m *Delivery) []byte { return strconv.AppendBool(dst, m.Test) }

func appendObject(dst []byte, m *Delivery) []byte {
	if m.Event.Object == (hook.Object{}) {
		return append(dst, "null"...)
	}
	dst = appendString(append(dst, `{"type":`...), m.Event.Object.Type)
	dst = appendString(append(dst, `,"id":`...), m.Event.Object.ID)
	return append(dst, '}')
}

// appendString writes a JSON string, or null for an empty one.
func appendString(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, "null"...)
	}
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on invalid UTF-8, which is never stored
	return dst
}
