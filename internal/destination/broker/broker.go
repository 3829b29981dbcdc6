// Package broker has what queue and bucket destinations share: the checks of their settings, and a pool of their
// connections, all of which go through the guard. Each type of destination is a [Kind], in a package of its own.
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
	// Normalize takes a destination that a user has just given, perhaps as a provider's dashboard shows it. It fixes
	// what is clear, and rejects what could never work. It is not run on stored destinations, which stay as they are.
	Normalize(given *hook.Destination, stored hook.Destination) error
	// CheckHeaders rejects the headers of a message if the broker would.
	CheckHeaders(header map[string][]string) error
	// Describe checks a webhook's destination, and fills in its defaults. TLS is the default unless mayBePlain is set.
	Describe(webhook *hook.Webhook, mayBePlain bool) (Description, error)
	// NewProducer takes a webhook that Describe has accepted. The producer connects when it first sends.
	NewProducer(webhook *hook.Webhook, link Link) (Producer, error)
}

// Description is what can be known about a destination without connecting to it.
type Description struct {
	// Address is shown to people, and contains no credential.
	Address string
	// Hosts are those that a producer connects to first. A broker may name others later.
	Hosts []string
	// IsPlain is set if the connections have no TLS.
	IsPlain bool
	// BatchesAsLines is set if a batch is sent as JSON Lines.
	BatchesAsLines bool
}

// Link is the only way by which a producer, or a source, reaches its broker.
type Link struct {
	Dial guard.Dialer
	TLS  *tls.Config
}

// Producer sends to one destination. It is safe for concurrent use.
type Producer interface {
	// Send returns once the broker has stored the message. The receipt says in a few words where the message is.
	// Send must return when the link's sockets are closed.
	Send(ctx context.Context, message *hook.Message) (receipt string, err error)
	// Close releases whatever closing the link's sockets does not.
	Close()
}

// A Producer wraps one of these errors if no retry of the message could succeed.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrUnfit    = errors.New("the message can never be accepted")
)

// ParseURL reads a URL that must have one of two schemes: secure, which uses TLS, or plain.
// Its errors never quote the text, which may contain a password.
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
