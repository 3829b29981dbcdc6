// Package broker contains the code that queue and bucket destinations share: validation of their settings, and a
// connection pool. Every connection goes through the guard. Each type of destination is a [Kind], in its own package.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Kind is one type of destination.
type Kind interface {
	// Fields names the destination fields that this type takes, in the form of [hook.Destination.CheckFields].
	Fields() []string
	// Normalize cleans up a destination that a user has just entered, perhaps copied from a provider's dashboard. It
	// corrects unambiguous mistakes, and rejects settings that could never work. The stored parameter is the
	// destination before the change. Normalize is never applied to a stored destination.
	Normalize(given *hook.Destination, stored hook.Destination) error
	// CheckHeaders returns an error if the broker would reject a message with the given headers.
	CheckHeaders(header map[string][]string) error
	// Describe checks a webhook's destination, and fills in its defaults. TLS is the default unless mayBePlain is set.
	Describe(webhook *hook.Webhook, mayBePlain bool) (Description, error)
	// NewProducer returns a producer for a webhook that Describe has accepted. The producer connects on its first send.
	NewProducer(webhook *hook.Webhook, link Link) (Producer, error)
}

// Description is the information about a destination that is available without connecting to it.
type Description struct {
	// Address is shown to people, and contains no credential.
	Address string
	// Hosts are the hosts that a producer connects to first. A broker may advertise other hosts later.
	Hosts []string
	// IsPlain is set if the connections have no TLS.
	IsPlain bool
	// BatchesAsLines is set if a batch is sent as JSON Lines.
	BatchesAsLines bool
}

// Link is the dialer and TLS configuration for a broker. Producers and sources must connect only through a Link.
type Link struct {
	Dial guard.Dialer
	TLS  *tls.Config
}

// Producer sends to one destination. It is safe for concurrent use.
type Producer interface {
	// Send returns once the broker has stored the message. The receipt is a short description of where it was stored.
	// Send must return when the link's sockets are closed.
	Send(ctx context.Context, message *hook.Message) (receipt string, err error)
	// Close releases the producer's resources, other than the link's sockets.
	Close()
}

// A Producer wraps one of these errors if no retry of the message could succeed.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrUnfit    = errors.New("the message can never be accepted")
)

// ParseURL parses a URL whose scheme must be one of the two given: secure (with TLS) or plain (without TLS). Its errors
// never quote the text, which may contain a password.
func ParseURL(field, text, secure, plain string) (*url.URL, error) {
	const message = "must be a URL that starts with %s:// or %s://, with no query; " +
		"in a password, write / ? # and @ as %%2F %%3F %%23 and %%40"

	parsed, err := url.Parse(text)
	if err != nil {
		return nil, hook.Invalid(field, message, secure, plain)
	}
	hasScheme := parsed.Scheme == secure || parsed.Scheme == plain
	if !hasScheme || parsed.Hostname() == "" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, hook.Invalid(field, message, secure, plain)
	}

	hostname.SetASCII(parsed)
	return parsed, nil
}
