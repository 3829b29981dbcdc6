package diagnose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// headerLine matches "Name: value", or a name and a value with a tab between them. curl -v puts < or > in front.
var headerLine = regexp.MustCompile(`^[<>]?\s*([\w-]+)\s*[:\t]\s*(.*?)\s*$`)

// ParseHeaders reads headers in the forms in which people save them: as a JSON object, or as "Name: value" lines.
// The lines may have any letter case and any line ending. Other lines, such as those that curl -v prints, are ignored.
func ParseHeaders(text []byte) (http.Header, error) {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseJSONHeaders(text)
	}

	header := http.Header{}
	isLineEnd := func(r rune) bool { return r == '\r' || r == '\n' }
	for line := range strings.FieldsFuncSeq(string(text), isLineEnd) {
		match := headerLine.FindStringSubmatch(strings.TrimSpace(line))
		if match != nil {
			header.Add(match[1], match[2])
		}
	}
	return header, nil
}

func parseJSONHeaders(text []byte) (http.Header, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, fmt.Errorf("it starts like JSON, but: %w", err)
	}

	header := http.Header{}
	for name, raw := range object {
		values, err := parseJSONValues(raw)
		if err != nil {
			return nil, fmt.Errorf("%s is not text", name)
		}
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header, nil
}

// parseJSONValues reads a string or a list of strings. Any other value, such as a number, is kept as it is written.
func parseJSONValues(raw json.RawMessage) ([]string, error) {
	switch raw[0] {
	case '"':
		var value string
		if err := json.Unmarshal(raw, &value); err != nil {
			return nil, err
		}
		return []string{value}, nil
	case '[':
		var values []string
		if err := json.Unmarshal(raw, &values); err != nil {
			return nil, err
		}
		return values, nil
	default:
		return []string{string(raw)}, nil
	}
}
