package render

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// copiedBytes is the most of a part that is copied into its batch. More is referred to.
const copiedBytes = 16 << 10

func batchOf(parts []Part) Part {
	size := 0
	for i := range parts {
		size += min(parts[i].SizeInBatch(), copiedBytes)
	}
	var body hook.Body
	opening, between, closing, contentType := `{"events":[`, ",", "]}", profile.JSON
	if parts[0].Delivery.Webhook.BatchesAsLines {
		opening, between, closing, contentType = "", "\n", "\n", "application/x-ndjson"
	}
	ids, text := sha256.New(), append(make([]byte, 0, size), opening...)
	for i := range parts {
		event := parts[i].Delivery.Event
		ids.Write([]byte(event.ID + "\n"))
		text = fmt.Appendf(text, `{"id":"%s","type":"%s","sequence":%d,"body":`, event.ID, event.Type, parts[i].Delivery.Sequence) // neither has anything to escape
		for _, piece := range parts[i].asJSON() {
			if len(piece) > copiedBytes {
				body, text = append(body, text, piece), text[len(text):]
			} else {
				text = append(text, piece...)
			}
		}
		text = append(append(text, '}'), between...)
	}
	whole := *parts[0].Delivery
	whole.Event = &hook.Event{OrgID: whole.Event.OrgID, ID: fmt.Sprintf("bat_%x", ids.Sum(nil)[:16])}
	return Part{&whole, append(body, append(text[:len(text)-1], closing...)), contentType}
}

// asJSON returns the body, or a string that holds it if it is not JSON.
func (p *Part) asJSON() hook.Body {
	isOwnJSON := p.Delivery.Webhook.Transform.ContentType == "" && p.Delivery.Event.ContentType == ""
	if isOwnJSON {
		return p.Body
	}
	if strings.Contains(strings.ToLower(p.ContentType), "json") {
		if compact := jsontext.Value(bytes.Clone(p.Body.Bytes())); compact.Compact() == nil { // so that it is one line
			return hook.Body{compact}
		}
	}
	quoted, _ := jsontext.AppendQuote(nil, p.Body.Bytes()) // which replaces what is not UTF-8
	return hook.Body{quoted}
}

// SizeInBatch is no less than what the part adds to a batch's body.
func (p *Part) SizeInBatch() int {
	const frameBytes = 72
	return frameBytes + len(p.Delivery.Event.ID) + len(p.Delivery.Event.Type) + p.asJSON().Len()
}
