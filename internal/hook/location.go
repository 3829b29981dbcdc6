package hook

import "regexp"

// PointsTo precedes a redirect's Location in a failure's text. A semicolon follows the Location.
const PointsTo = "it points to "

// location matches PointsTo, the URL and its semicolon. It also matches a URL that was cut short at the end of the text.
var location = regexp.MustCompile(PointsTo + `\S*( |$)`)

// WithoutLocation removes a redirect's Location from a failure's text. A redirect usually
// contains the webhook's own path, which may be a secret.
func WithoutLocation(failure string) string { return location.ReplaceAllString(failure, "") }

// serviceMessage matches the failure of a request to SQS or S3, such as "HTTP 403 AccessDenied: Access Denied".
var serviceMessage = regexp.MustCompile(`(?s)(HTTP \d{3} [^\s:]*): .*`)

// WithoutServiceMessage removes the message of SQS or S3 from a failure's text, and keeps the status and the code.
// The message comes from the response's body, so it may repeat the payload.
func WithoutServiceMessage(failure string) string {
	return serviceMessage.ReplaceAllString(failure, "$1")
}

// WithoutReceiverText removes from a failure's text every part that a receiver chose. It is for logs, traces and mail,
// which are neither encrypted nor erased.
func WithoutReceiverText(failure string) string {
	return WithoutLocation(WithoutServiceMessage(failure))
}
