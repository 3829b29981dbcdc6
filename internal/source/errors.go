package source

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// errorKind classifies an error from storing or publishing messages, and so decides how the pipeline handles it.
//
// Errors from the source itself are not classified: the source is reported as down until a fetch succeeds.
type errorKind int

const (
	// badMessage means that the message is invalid. The pipeline rejects it and continues with the next message.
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

// reject marks the message as rejected. The reason is shown to users, so reject unwraps err to its [hook.Error], if it
// has one.
func (m *Message) reject(err error) {
	m.Outcome = Rejected
	m.rejection = err
	if cause, ok := errors.AsType[*hook.Error](err); ok {
		m.rejection = cause
	}
}
