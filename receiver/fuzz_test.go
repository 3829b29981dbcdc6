package receiver

import (
	"bytes"
	"net/http"
	"testing"
)

func FuzzBatches(f *testing.F) {
	f.Add([]byte(`{"events":[{"id":"a","type":"t","sequence":1,"body":{"id":"a","type":"t","data":1}},{"id":"b","type":"t","sequence":2,"body":"text"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		sent := bytes.Clone(body)
		for _, event := range parseBatch(http.Header{"Webhook-Id": {"bat_1"}}, body) {
			if event == nil || event.ID == "" {
				t.Fatalf("%+v could not be told from another event", event)
			}
		}
		if !bytes.Equal(body, sent) {
			t.Fatal("the body was changed")
		}
	})
}
