package client

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Error is a response with a status of 300 or above.
type Error struct {
	Status int `json:"status"`
	// Code is a stable name for the error, such as "not_found". It is empty if the response did not come from Arauto.
	Code string `json:"code"`
	// Field names the input that was wrong, if there is one.
	Field      string        `json:"field"`
	Detail     string        `json:"detail"`
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%s (%d)", e.Detail, e.Status)
	}
	return fmt.Sprintf("%s (%d %s)", e.Detail, e.Status, e.Code)
}

func newError(response *http.Response, body []byte) *Error {
	apiErr := new(Error)
	_ = json.Unmarshal(body, apiErr) // A proxy's error page is not JSON. Then only the status is known.
	apiErr.Status = response.StatusCode

	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31) // Anything but a number gives 0.
	apiErr.RetryAfter = time.Duration(seconds) * time.Second

	location := response.Header.Get("Location")
	switch {
	case location != "":
		apiErr.Detail = fmt.Sprintf("the server redirects to %q; use its final address", location)
	case apiErr.Detail == "":
		apiErr.Detail = http.StatusText(response.StatusCode)
	}
	return apiErr
}
