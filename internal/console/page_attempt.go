package console

import (
	"io"
	"math"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
)

// attemptPage shows the request and the response of one attempt.
type attemptPage struct {
	Attempt *hook.Attempt
	// Request is nil if the request cannot be rebuilt.
	Request      *render.Request
	Path         string
	DeliveryPath string
}

func (attemptPage) templateName() string { return "attempt" }

func showAttempt(v *visit) error {
	attempt, request, err := v.findAttempt()
	if err != nil {
		return err
	}
	return v.render(attemptPage{
		Attempt:      attempt,
		Request:      request,
		Path:         v.currentPath(),
		DeliveryPath: v.deliveryPath(),
	})
}

// copyAttempt responds with the exact body that was sent, or with a curl command that sends it.
// The response is plain text, because HTML would alter the bytes.
func copyAttempt(v *visit) error {
	_, request, err := v.findAttempt()
	if err != nil {
		return err
	}
	if request == nil {
		return hook.NotFound("request")
	}

	text := string(request.Body.Bytes())
	if v.request.PathValue("format") == "curl" {
		text = render.Curl(request.URL, request.Headers, text)
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(v.w, text) // This fails only if the visitor has gone.
	return nil
}

// findAttempt returns the attempt that the path names, and its request. The request is nil if it cannot be rebuilt.
func (v *visit) findAttempt() (*hook.Attempt, *render.Request, error) {
	number := int(min(parseID(v.request.PathValue("attempt")), math.MaxInt32))
	delivery, err := v.Deliveries.Get(v.ctx, v.caller, v.webhookID(), v.deliveryID(), number)
	if err != nil {
		return nil, nil, err
	}

	for _, attempt := range delivery.History {
		if attempt.Number == number {
			return &attempt, delivery.Requests[number], nil
		}
	}
	return nil, nil, hook.NotFound("attempt")
}
