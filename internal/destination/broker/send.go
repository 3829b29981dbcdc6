package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const maxErrorBytes = 2 * hook.MaxNameBytes

// Send makes one attempt, whose deadline is since plus timeout. A failure is recorded in the attempt.
func (p *Pool) Send(
	ctx context.Context, webhook *hook.Webhook, message *hook.Message, since time.Time, timeout time.Duration,
) hook.Attempt {
	attempt := hook.Attempt{StartedAt: time.Now()}
	ctx, cancel := context.WithDeadline(ctx, since.Add(timeout))
	defer cancel()

	producer, err := p.acquire(webhook)
	if err != nil {
		// The webhook was valid when it was saved, so the operator has changed what is allowed.
		attempt.Fault = "blocked"
		attempt.Error = err.Error()
		return attempt
	}
	defer p.release(producer)

	// A message that timed out must not reach the broker after the lane's next message. A client library may ignore
	// ctx, so close its sockets when ctx ends.
	stopWatching := context.AfterFunc(ctx, func() { p.discard(producer) })
	defer stopWatching()

	receipt, err := producer.Send(ctx, message)
	attempt.Duration = time.Since(attempt.StartedAt)
	if err == nil {
		attempt.StatusCode = hook.Acknowledged
		attempt.ResponseBody = []byte(hook.Printable(receipt, hook.MaxURLBytes))
		return attempt
	}

	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrUnfit) {
		attempt.Fault = "broker"
		attempt.Permanent = true
		attempt.TooLarge = true // The dispatcher then halves a batch until the failing event is sent alone.
	} else {
		attempt.Fault, err = explain(ctx, err, producer.sockets.failureSince(attempt.StartedAt), timeout)
	}
	attempt.Error = hook.Printable(err.Error(), maxErrorBytes)
	return attempt
}

// explain classifies a failure and returns the error to show. It prefers socketErr to sendErr, because the client
// libraries hide why they could not connect, or retry until the timeout.
func explain(ctx context.Context, sendErr, socketErr error, timeout time.Duration) (fault string, cause error) {
	switch {
	case errors.Is(socketErr, guard.ErrLocalFailure):
		return hook.LocalFailure, socketErr
	case errors.Is(socketErr, guard.ErrBlocked):
		return "blocked", socketErr
	case socketErr != nil:
		return "connection", socketErr
	case ctx.Err() != nil:
		return "timeout", fmt.Errorf("no acknowledgement within %s", timeout)
	default:
		return "broker", sendErr
	}
}
