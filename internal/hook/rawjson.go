package hook

import (
	"fmt"
	"mime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// AsJSON returns the event in the form that filters, schemas, transformations, envelopes and the feed use. Some
// client libraries publish every payload as a string that contains JSON. For such an event, the result has that JSON,
// compacted, as its Data, and has no ContentType. Any other event is returned unchanged.
//
// The original string is stored, because a profile with no envelope must send it byte for byte.
func (e *Event) AsJSON() *Event {
	if e.ContentType == "" || e.Erased || !isJSONType(e.ContentType) {
		return e
	}
	data, isJSON := jsonInside(e.Data)
	if !isJSON {
		return e
	}
	seen := *e
	seen.Data = data
	seen.ContentType = ""
	seen.Variants = nil
	for version, quoted := range e.Variants.All() {
		variant, _ := jsonInside(quoted)
		seen.Variants = fmt.Appendf(seen.Variants, "\n%s\n%s", version, variant)
	}
	return &seen
}

func isJSONType(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType) // The publish has checked it.
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// jsonInside returns the JSON that a string holds, compacted. If the string holds anything that
// could not have been published as data, such as JSON that is nested too deep, it returns the string.
func jsonInside(quoted []byte) (data []byte, isJSON bool) {
	text, _ := jsontext.AppendUnquote(nil, quoted) // A lone surrogate is replaced, which is no failure here.
	if !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return quoted, false
	}
	data, err := CompactJSON("data", text)
	if err != nil {
		return quoted, false
	}
	return data, true
}
