package diagnose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var headerLine = regexp.MustCompile(`^[<>]?\s*([\w-]+)\s*[:\t]\s*(.*?)\s*$`)

// ParseHeaders reads headers as people save them: "Name: value" lines in any letter
// case and with any line ending, among other lines such as curl -v prints, or a JSON object.
func ParseHeaders(text []byte) (http.Header, error) {
	header := http.Header{}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(text, &object); err != nil {
			return nil, fmt.Errorf("it starts like JSON, but: %w", err)
		}
		for name, raw := range object {
			values := []string{string(raw)} // a number stays as it is written
			if json.Unmarshal(raw, &values[0]) != nil && raw[0] == '[' && json.Unmarshal(raw, &values) != nil {
				return nil, fmt.Errorf("%s is not text", name)
			}
			header[http.CanonicalHeaderKey(name)] = values
		}
		return header, nil
	}
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if match := headerLine.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			header.Add(match[1], match[2])
		}
	}
	return header, nil
}
