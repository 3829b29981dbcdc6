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
func answerHeaders(header http.Header, own hook.Headers) hook.Headers {
	kept, size := make(hook.Headers, len(header)), 0
	for name, values := range header {
		value := hook.Printable(strings.Join(values, ", "), maxResponseHeaderBytes)
		switch {
		case name == "Date", name == "Content-Type", name == "Content-Length":
		case name == "Location", name == "Content-Location":
			value = hook.MaskURLAndQuery(value)
		case own.Get(name) != "", confidential.MatchString(name):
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
