package svix

import (
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Standing is exported only because embedding needs it.
type Standing struct {
	Status     status `json:"status" enum:"0,1,2,3,4"`
	StatusText string `json:"statusText" enum:"success,pending,fail,sending,canceled"`
}

type status int

const (
	success status = iota
	pending
	fail
	sending
	canceled
)

func (s status) standing() Standing {
	return Standing{s, []string{"success", "pending", "fail", "sending", "canceled"}[s]}
}

// statusOfDelivery calls a cancelled one failed, unless the client knows the word.
func statusOfDelivery(log *hook.DeliveryLog, isExpanded bool) status {
	switch {
	case log.Status == hook.Succeeded:
		return success
	case log.Status == hook.Pending && log.Attempts == 0:
		return pending
	case log.Status == hook.Pending:
		return sending
	case log.Status == hook.Cancelled && isExpanded:
		return canceled
	}
	return fail
}

// stored returns the status of the deliveries that a query's status selects, or "" for none given.
func stored(given string) hook.DeliveryStatus {
	return map[string]hook.DeliveryStatus{"0": hook.Succeeded, "1": hook.Pending, "2": hook.Exhausted, "3": hook.Pending, "4": hook.Cancelled}[given]
}

// StatusFilter is exported only because embedding needs it.
type StatusFilter struct {
	Status   string `query:"status" enum:"0,1,2,3,4"`
	Expanded bool   `query:"expanded_statuses"`
}

func (f *StatusFilter) selects(s status) bool {
	return f.Status == "" || f.Status == strconv.Itoa(int(s))
}
