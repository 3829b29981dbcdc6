package rest

import (
	"encoding/json"
	"errors"
	"io"
	"net"

	"github.com/danielgtaylor/huma/v2"
)

var jsonFormat = huma.Format{Marshal: writeResponse, Unmarshal: json.Unmarshal}

// Encode writes JSON. It does not escape <, > and &, because data must reach the feed as it was published.
func Encode[Value any](w io.Writer, value Value) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeResponse writes the body of a response for huma.
func writeResponse(w io.Writer, body any) error {
	if stream, ok := body.(*Stream); ok {
		stream.send(w)
		return nil
	}

	err := Encode(w, body)
	if isDisconnect(err) {
		// Given an error, huma would set a second status, which net/http logs as a fault of the server.
		return nil
	}
	return err
}

// isDisconnect reports whether a write failed because the client has disconnected.
func isDisconnect(err error) bool {
	_, ok := errors.AsType[*net.OpError](err)
	return ok
}
