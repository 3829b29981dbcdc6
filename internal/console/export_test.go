package console

import "net/http"

// patternList is a [router] that only records the patterns.
type patternList []string

func (l *patternList) Handle(pattern string, _ http.Handler) { *l = append(*l, pattern) }

// RoutePatterns returns the pattern of every page and form that the console serves.
func RoutePatterns() []string {
	var patterns patternList
	new(console).registerRoutes(&patterns)
	return patterns
}
