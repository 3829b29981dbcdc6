package intake

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CloudEvents has the events that an HTTP request carries as CloudEvents.
type CloudEvents struct {
	// Events has exactly one event, unless IsBatch is set.
	Events  []Event
	IsBatch bool
}

// ReadCloudEvents reads an HTTP request in structured, binary or batched mode.
// It returns nil, and no error, for a request that is in none of them.
func ReadCloudEvents(header http.Header, body []byte) (*CloudEvents, error) {
	mode := modeOfContentType(header.Get("Content-Type"))
	if mode == unknownMode && header.Get("Ce-Specversion") == "" && !looksLikeCloudEvents(body) {
		return nil, nil
	}

	headers := decodeHeaders(header)
	if mode == unknownMode {
		mode = modeOf(headers, body)
	}
	if mode != batchMode {
		event, err := readRequestEvent(mode, headers, body)
		if err != nil {
			return nil, err
		}
		return &CloudEvents{Events: []Event{event}}, nil
	}

	items, err := itemsOf(body)
	if err != nil {
		return nil, err
	}
	batch := &CloudEvents{Events: make([]Event, len(items)), IsBatch: true}
	for i, item := range items {
		batch.Events[i], err = readRequestEvent(structuredMode, headers, item)
		if err != nil {
			return nil, hook.Within(fmt.Sprintf("events[%d]", i), err)
		}
	}
	return batch, nil
}

// looksLikeCloudEvents reports whether a body is a structured CloudEvent, or a list that starts with one.
func looksLikeCloudEvents(body []byte) bool {
	// This quick check avoids decoding the body of an ordinary publish twice.
	if !bytes.Contains(body, []byte(`"specversion"`)) {
		return false
	}
	if isList(body) {
		body = trimJSON(body)[1:]
	}
	return membersOf(body).has("specversion")
}

// decodeHeaders undoes the percent-encoding that the HTTP binding asks for.
func decodeHeaders(header http.Header) hook.Headers {
	headers := hook.Headers{"Content-Type": header.Get("Content-Type")}
	for name, values := range header {
		attribute, isAttribute := attributeName(name)
		if !isAttribute {
			continue
		}

		value := unquote(values[0])
		if attribute == tagsAttribute {
			// A repeated header adds tags. Dropping one would hide the event from an erasure by that tag.
			for _, more := range values[1:] {
				value += "," + unquote(more)
			}
		}
		// Not every library escapes a percent sign, so a value that cannot be decoded is taken as it is.
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		if IsOrgHeader(name) && slices.ContainsFunc(values, func(other string) bool { return other != values[0] }) {
			// The header is repeated with different orgs. Clear the value, so that namedOrg rejects the request.
			value = ""
		}
		headers[name] = quote(value) // Attributes are unquoted once more when they are read.
	}
	return headers
}

func readRequestEvent(mode mode, headers hook.Headers, body []byte) (Event, error) {
	var event Event
	var fields members
	var err error
	if mode == binaryMode {
		event, err = readBinary(headers, body)
	} else {
		fields = membersOf(body)
		event, err = readStructured(body, fields)
	}
	if err != nil {
		return Event{}, err
	}

	org, err := namedOrg(headers, fields)
	if err != nil {
		return Event{}, err
	}
	if org != "" {
		event.Org = &org
	}
	return event, nil
}
