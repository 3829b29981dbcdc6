package rest

import (
	"bytes"
	"errors"
	"net/http"
	"os"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

func readBody(w http.ResponseWriter, request *http.Request, limit int64) ([]byte, error) {
	const trustedLength = 64 << 10 // a length that is only claimed earns no more memory than this
	if request.Body == http.NoBody {
		return nil, nil
	}
	var body bytes.Buffer
	var err error = &http.MaxBytesError{}
	if request.ContentLength <= limit {
		body.Grow(int(min(request.ContentLength, trustedLength)) + bytes.MinRead)
		_, err = body.ReadFrom(http.MaxBytesReader(w, request.Body, limit))
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, hook.Refuse(hook.CodeTooLarge, "the request is larger than the limit of %d MiB", limit>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, hook.Refuse(hook.CodeRequestTimeout, "the request's body came too slowly")
	case err != nil:
		return nil, hook.Refuse(hook.CodeMalformed, "the request's body broke off")
	}
	return body.Bytes(), nil
}

// decodeBody takes JSON whatever the Content-Type, since curl -d sends a wrong one.
func decodeBody[Body any](raw []byte, body *Body, optional bool) error {
	if optional && len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	return strictjson.Decode(raw, body)
}
