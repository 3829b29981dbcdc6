package httppost

import (
	"net/http"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// minCredentialBytes is the length below which a credential could appear in a header by chance.
const minCredentialBytes = 8

// headersToKeep returns a response's headers, masked and within the size limit, so that they can be stored. A receiver
// may echo the request's headers, so the webhook's custom headers are masked as credentials.
func headersToKeep(response *http.Response, credentialHeaders hook.Headers) hook.Headers {
	kept := make(hook.Headers, len(response.Header))
	size := 0
	for name, values := range response.Header {
		value := hook.Printable(strings.Join(values, ", "), maxResponseHeaderBytes)
		switch {
		case name == "Date", name == "Content-Type", name == "Content-Length":
			// These are in most responses and are never secret, so they skip the slower checks.
		case name == "Location", name == "Content-Location":
			value = hook.MaskURLAndQuery(value)
		case credentialHeaders.Get(name) != "",
			hook.IsCredentialHeader(name),
			echoesCredential(values, response.Request, credentialHeaders):
			value = hook.Masked
		}
		kept[name] = value
		size += len(name) + len(value)
	}

	if size > hook.MaxResponseHeaderBytes {
		dropLongest(kept, size-hook.MaxResponseHeaderBytes)
	}
	return kept
}

// dropLongest deletes the longest headers until at least excess bytes are gone.
func dropLongest(headers hook.Headers, excess int) {
	sizeOf := func(name string) int { return len(name) + len(headers[name]) }
	names := headers.Names()
	slices.SortStableFunc(names, func(a, b string) int { return sizeOf(b) - sizeOf(a) })

	for _, name := range names {
		if excess <= 0 {
			return
		}
		excess -= sizeOf(name)
		delete(headers, name)
	}
}

// echoesCredential reports whether a response header repeats one of the request's credentials under another name.
func echoesCredential(values []string, request *http.Request, credentialHeaders hook.Headers) bool {
	for _, sent := range credentialHeaders {
		if containsCredential(values, sent) {
			return true
		}
	}
	return containsCredential(values, request.Header.Get("Authorization"))
}

func containsCredential(values []string, sent string) bool {
	credential := sent[strings.LastIndexByte(sent, ' ')+1:] // This skips a scheme such as "Bearer".
	if len(credential) < minCredentialBytes {
		return false
	}
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, credential) })
}
