package source

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// errorKind says what the pipeline does about an error from Arauto's own side.
//
// An error from the source's side needs no such decision: the source is down until a fetch works again.
type errorKind int

const (
	// badMessage means that the message is at fault. The message is rejected, and the ones after it go on.
	badMessage errorKind = iota
	// transient means that the database is busy or down. The same messages are retried at once for a few seconds,
	// and after that the error counts as a failure.
	transient
	// failure is any other error, such as a broken constraint. The messages are not at fault, so none is rejected.
	// The source is reported as down, and the same messages are retried with backoff for as long as it takes.
	failure
)

// kindOf classifies an error that is not nil.
func kindOf(err error) errorKind {
	switch {
	case hook.IsTransient(err):
		return transient
	case hook.CodeOf(err) == hook.CodeInternal:
		return failure
	default:
		return badMessage
	}
}

// reject sets a message's outcome. The reason is shown to users, so it leaves out the steps that wrapped the error.
func (m *Message) reject(err error) {
	m.Outcome = Rejected
	m.rejection = err
	if cause, ok := errors.AsType[*hook.Error](err); ok {
		m.rejection = cause
	}
}
