package rest

import (
	"net/http"
	"net/url"
	"strings"
)

// AllowSlashes lets the name that follows a collection's path, such as "/event-types", hold slashes that are not escaped.
// A client writes them as %2F, but a proxy that strips a prefix from the path, as nginx does, decodes them.
// A route that is registered under such a name is more specific, and so still wins.
func (s *Style) AllowSlashes(collection string) {
	prefix := s.Prefix + collection + "/"
	reroute := func(w http.ResponseWriter, request *http.Request) {
		escaped := *request.URL
		escaped.RawPath = prefix + url.PathEscape(strings.TrimPrefix(escaped.Path, prefix))
		request.URL = &escaped
		s.router.routes.ServeHTTP(w, request)
	}
	// With the single pattern {first}/{rest...}, the mux would redirect a plain name to one that ends in a slash.
	s.router.routes.HandleFunc(prefix+"{first}/{second}", reroute)
	s.router.routes.HandleFunc(prefix+"{first}/{second}/{rest...}", reroute)
}
