package hook

import "regexp"

// PointsTo opens the part of a failure's text that holds a redirect's Location. A semicolon ends it.
const PointsTo = "it points to "

// The text may have been cut short in the middle of the Location.
var location = regexp.MustCompile(PointsTo + `\S*( |$)`)

// WithoutLocation returns a failure's text as a log or a trace may have it. A redirect
// mostly leads to the webhook's own path, which may be a secret.
func WithoutLocation(failure string) string { return location.ReplaceAllString(failure, "") }
