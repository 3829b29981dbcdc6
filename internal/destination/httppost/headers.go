package httppost

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// confidential matches the names of headers that tend to hold a credential.
var confidential = regexp.MustCompile(`(?i)cookie|authorization|authentication|token|secret|password|session|key$`)

// answerHeaders returns the headers of an answer as they may be kept: masked, and no more than fit, the shortest first.
// A receiver may echo the request's, so own names the webhook's own headers, which are credentials too.
func answerHeaders(response *http.Response, own hook.Headers) hook.Headers {
	header := response.Header
	kept, size := make(hook.Headers, len(header)), 0
	for name, values := range header {
		value := hook.Printable(strings.Join(values, ", "), maxResponseHeaderBytes)
		switch {
		case name == "Date", name == "Content-Type", name == "Content-Length":
		case name == "Location", name == "Content-Location":
			value = hook.MaskURLAndQuery(value)
		case own.Get(name) != "", confidential.MatchString(name), echoes(values, response.Request.Header.Get("Authorization"), own):
			value = hook.Masked
		}
		kept[name], size = value, size+len(name)+len(value)
	}
	if size <= hook.MaxResponseHeaderBytes {
		return kept
	}
	sizeOf := func(name string) int { return len(name) + len(kept[name]) }
	for _, name := range slices.SortedStableFunc(slices.Values(kept.Names()), func(a, b string) int { return sizeOf(b) - sizeOf(a) }) {
		if size > hook.MaxResponseHeaderBytes {
			size -= sizeOf(name)
			delete(kept, name)
		}
	}
	return kept
}

// echoes reports whether a header repeats a credential under another name. A short value would match by chance.
func echoes(values []string, authorization string, own hook.Headers) bool {
	holds := func(sent string) bool {
		credential := sent[strings.LastIndexByte(sent, ' ')+1:] // after any scheme
		return len(credential) >= 8 && slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, credential) })
	}
	for _, sent := range own {
		if holds(sent) {
			return true
		}
	}
	return holds(authorization)
}
