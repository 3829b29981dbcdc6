package rest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// codings are the compressions. Other values, such as a charset put there by mistake, leave a body readable.
var codings = regexp.MustCompile(`(?i)\b(gzip|deflate|br|zstd|compress)\b`)

func (e *exchange) readBody(limit int64) (body []byte, err error) {
	if slices.ContainsFunc(e.request.Header.Values("Content-Encoding"), codings.MatchString) {
		return nil, hook.Errorf(hook.CodeMalformed, "is not supported; send the body uncompressed").WithField("Content-Encoding")
	}
	switch length := e.request.ContentLength; {
	case length > limit:
		err = &http.MaxBytesError{}
	case length == 0:
	case length > 0 && length <= freeBytes: // a length that is only claimed earns no more memory than this
		body = make([]byte, length)
		_, err = io.ReadFull(&e.body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(e.writer, &e.body, limit))
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, hook.Errorf(hook.CodeTooLarge, "the request is larger than the limit of %d MiB", limit>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, hook.Errorf(hook.CodeRequestTimeout, "the request's body came too slowly")
	case err != nil && hook.CodeOf(err) != hook.CodeUnavailable:
		return nil, hook.Errorf(hook.CodeMalformed, "the request's body broke off")
	}
	return body, err
}

// OtherForms is a body that may also come as something else than its own JSON.
type OtherForms interface {
	ReadOtherForm(header http.Header, raw []byte) (isOne bool, _ error)
}

// decodeBody takes JSON whatever the Content-Type, since curl -d sends a wrong one.
func decodeBody[Body any](header http.Header, raw []byte, body *Body, optional bool) error {
	if reader, has := any(body).(OtherForms); has {
		if isOne, err := reader.ReadOtherForm(header, raw); isOne {
			return err
		}
	}
	if optional && len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	return strictjson.Decode(raw, body)
}
