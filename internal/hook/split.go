package hook

import (
	"net/http"
	"slices"
)

// A receiver gives one response to a whole batch. If a single event may have caused a failure, the batch is sent again
// at once in halves until that event is alone, so that the others are not delayed or exhausted with it.

// splits reports whether the batch must be sent again in halves. That uses no retry, and does not count as a failure
// of the webhook.
func (o *Outcome) splits(batch []*Delivery) bool {
	if len(batch) < 2 {
		return false
	}
	if o.Attempt.rejectsContent() {
		return true
	}
	// An outage is the likelier cause, so the batch is retried whole for as long as it has retries left.
	return o.Attempt.mayBlameContent() && slices.ContainsFunc(batch, o.isOnLastAttempt)
}

func (o *Outcome) isOnLastAttempt(delivery *Delivery) bool {
	return delivery.Status == Pending && delivery.Step >= len(o.Policy.Schedule)
}

// rejectsContent reports whether the receiver said that the request itself is at fault.
func (a *Attempt) rejectsContent() bool {
	return a.TooLarge ||
		a.Permanent ||
		a.StatusCode == http.StatusBadRequest ||
		a.StatusCode == http.StatusUnprocessableEntity
}

// mayBlameContent reports whether a single event could have caused this response, for example by crashing the handler
// or by triggering a firewall rule.
func (a *Attempt) mayBlameContent() bool {
	switch a.StatusCode {
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusRequestTimeout, http.StatusGone, http.StatusTooManyRequests:
		return false
	}
	return a.StatusCode >= http.StatusBadRequest && a.StatusCode <= http.StatusInternalServerError
}

// AllowsBatchOf reports whether the delivery may go in a batch of this size.
func (d *Delivery) AllowsBatchOf(size int) bool {
	return d.BatchLimit == 0 || int64(size) <= d.BatchLimit
}
