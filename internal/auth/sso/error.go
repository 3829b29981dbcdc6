package sso

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Reason says why a sign-in failed. The console has a message for each reason.
type Reason string

const (
	// Unavailable means that the provider cannot be reached, or that its discovery document cannot be used.
	Unavailable Reason = "unavailable"
	// NotStarted means that the response does not belong to a sign-in that this browser has started.
	NotStarted Reason = "not_started"
	// Denied means that the provider responded with an error.
	Denied Reason = "denied"
	// Untrusted means that the provider's response failed a check.
	Untrusted Reason = "untrusted"
	// TooManyGroups means that the provider left the person's groups out, because there are too many.
	TooManyGroups Reason = "too_many_groups"
)

// Error is a failed sign-in.
type Error struct {
	Reason Reason
	// Detail may be shown to someone who has not signed in.
	Detail string
	// Cause is only for the operator, because it may contain internal addresses or a response's body. It may be nil.
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Detail
	}
	return e.Detail + ": " + printable(e.Cause.Error())
}

func (e *Error) Unwrap() error { return e.Cause }

func newError(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

func (e *Error) withCause(cause error) *Error {
	e.Cause = cause
	return e
}

// requestError explains why a request to one of the provider's endpoints failed.
func requestError(endpoint string, err error) *Error {
	_, isNameError := errors.AsType[*net.DNSError](err)
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNetworkError := errors.AsType[*net.OpError](err)

	var problem string
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		problem = "did not respond in time"
	case isNameError:
		problem = "has a host name that cannot be resolved"
	case isCertificateError:
		problem = "has a TLS certificate that is not trusted"
	case isNetworkError:
		problem = "cannot be reached"
	default:
		problem = "sent an error or an unreadable response"
	}
	return newError(Unavailable, "the provider's %s %s", endpoint, problem).withCause(err)
}

// printable shortens a text from the provider, and makes it safe for a log or a terminal.
func printable(text string) string {
	const maxBytes = 500
	return hook.Printable(text, maxBytes)
}
