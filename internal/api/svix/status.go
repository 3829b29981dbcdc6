package svix

import (
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// status is Svix's number for the state of a delivery or an attempt.
type status int

const (
	statusSuccess status = iota
	statusPending        // No attempt has been made yet.
	statusFail
	statusSending // An attempt has failed, and a retry will follow.
	statusCanceled
)

var statusTexts = [...]string{
	statusSuccess:  "success",
	statusPending:  "pending",
	statusFail:     "fail",
	statusSending:  "sending",
	statusCanceled: "canceled",
}

// StatusFields shows a status as a number and as a word.
// It is exported because huma only reads an embedded struct whose type is exported.
type StatusFields struct {
	Status     status `json:"status" enum:"0,1,2,3,4"`
	StatusText string `json:"statusText" enum:"success,pending,fail,sending,canceled"`
}

func (s status) fields() StatusFields {
	return StatusFields{Status: s, StatusText: statusTexts[s]}
}

// statusOfDelivery returns a delivery's status. Older clients do not know the status "canceled", so a cancelled
// delivery is shown as failed unless the client has asked for expanded statuses.
func statusOfDelivery(log *hook.DeliveryLog, isExpanded bool) status {
	switch {
	case log.Status == hook.Succeeded:
		return statusSuccess
	case log.Status == hook.Pending && log.Attempts == 0:
		return statusPending
	case log.Status == hook.Pending:
		return statusSending
	case log.Status == hook.Cancelled && isExpanded:
		return statusCanceled
	default:
		return statusFail
	}
}

// deliveryStatus returns the stored status of the deliveries that are shown as s, or "" if s is no status.
func (s status) deliveryStatus() hook.DeliveryStatus {
	switch s {
	case statusSuccess:
		return hook.Succeeded
	case statusPending, statusSending:
		return hook.Pending
	case statusFail:
		return hook.Exhausted
	case statusCanceled:
		return hook.Cancelled
	default:
		return ""
	}
}

// StatusFilter has the query parameters that select by status.
// It is exported because huma only reads an embedded struct whose type is exported.
type StatusFilter struct {
	Status   string `query:"status" enum:"0,1,2,3,4"`
	Expanded bool   `query:"expanded_statuses"`
}

// wanted returns the status that the query asks for, and false if it asks for none.
func (f *StatusFilter) wanted() (status, bool) {
	number, err := strconv.Atoi(f.Status) // huma has checked that Status is a valid number or empty.
	return status(number), err == nil
}

func (f *StatusFilter) selects(s status) bool {
	wanted, isGiven := f.wanted()
	return !isGiven || s == wanted
}
