package intake_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

func FuzzMessages(f *testing.F) {
	f.Add("", "", []byte(`{"org":1,"type":"a","data":{"b":1},"data_by_version":{"1":2}}`))
	f.Add("application/cloudevents+json", "", []byte(`{"specversion":"1.0","id":"1","source":"/s","type":"a",`+
		`"time":"2026-01-02T03:04:05Z","data_base64":"YQ=="}`))
	f.Add("text/plain; charset=utf-8", "a%20b", []byte("text"))
	f.Add("", "", []byte(`[{"org":1,"type":"a","data":1},{"detail-type":"a","detail":{"specversion":"1.0"}}]`))
	f.Add("", "", []byte(`{"Type":"Notification","TopicArn":"t","Message":"[{}]","MessageAttributes":{"ce-org":{}}}`))
	f.Fuzz(func(t *testing.T, contentType, subject string, body []byte) {
		message := &hook.SourceMessage{ID: "1", Header: hook.Headers{"Content-Type": contentType}, Body: body}
		if subject != "" {
			message.Header = hook.Headers{
				"Content-Type":   contentType,
				"ce-specversion": "1.0",
				"ce-id":          "1",
				"ce-source":      "/s",
				"ce-type":        "a",
				"ce-subject":     subject,
			}
		}
		for _, part := range intake.Read(*message) {
			rejection, isRejection := errors.AsType[*hook.Error](part.Err)
			if part.Err != nil && (!isRejection || rejection.Cause != nil) {
				t.Fatalf("%v is not a rejection, so the message would block its queue", part.Err)
			}
			if part.Err == nil && len(part.Event.Data) > 0 && !json.Valid(part.Event.Data) {
				t.Fatalf("its data is %q", part.Event.Data)
			}
			again := intake.Read(part.Message)
			if len(again) != 1 || *again[0].Event.ID != *part.Event.ID || *again[0].Event.Org != *part.Event.Org {
				t.Fatalf("what is kept of %+v is read as %+v", part, again)
			}
		}
	})
}
