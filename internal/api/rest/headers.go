package rest

import (
	"net/http"
	"strings"
)

// versioned is a response that is sent with an ETag header.
type versioned interface{ Version() string }

// located is a response that is sent with a Location header when the request has created it.
type located interface{ Location() string }

func isCreation(status int) bool {
	return status == http.StatusCreated || status == http.StatusAccepted
}

// setResponseHeaders sets ETag and Location, if the response has them.
func setResponseHeaders[Response any](current *exchange, response *Response) {
	header := current.writer.Header()
	if resource, ok := any(response).(versioned); ok {
		header.Set("ETag", `"`+resource.Version()+`"`)
	}

	if resource, ok := any(response).(located); ok && isCreation(current.successStatus) {
		location := resource.Location()
		if strings.HasPrefix(location, "/") {
			location = current.style.router.basePath + location
		}
		header.Set("Location", location)
	}
}

// parseIfMatch returns the versions that If-Match allows, or nil if it allows any version.
// It accepts a weak tag too, because a proxy that compresses a response makes its ETag weak.
func parseIfMatch(header http.Header) []string {
	var versions []string
	for _, tag := range SplitList(header.Values("If-Match")) {
		if tag == "*" {
			return nil
		}
		quoted := strings.TrimPrefix(tag, "W/")
		versions = append(versions, strings.Trim(quoted, `"`))
	}
	return versions
}
