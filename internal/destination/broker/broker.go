// Package broker is what the destinations that are queues and buckets share: the checks of their
// settings, and a pool of their connections, all of which pass the guard. Each type is a [Kind], in a folder of its own.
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
	// Fields names those of a destination that it takes, as [hook.Destination.CheckFields] does.
	Fields() []string
	// Normalize takes a destination that a user has just given, perhaps as a provider's dashboard shows it. It fixes
	// what is clear, and rejects what could never work. It is not run on stored destinations, which stay as they are.
	Normalize(given *hook.Destination, stored hook.Destination) error
	// CheckHeaders rejects the headers of a message if the broker would.
	CheckHeaders(header map[string][]string) error
	// Describe checks a webhook's destination, and settles whatever that leaves open, with TLS unless mayBePlain.
	Describe(webhook *hook.Webhook, mayBePlain bool) (Description, error)
	// NewProducer takes a webhook that Describe has accepted. It connects only when it has something to send.
	NewProducer(webhook *hook.Webhook, link Link) (Producer, error)
}

// Description is what can be said of a destination without connecting to it.
type Description struct {
	// Address is for people, and holds no credential.
	Address string
	// Hosts are those that it connects to first.
	Hosts          []string
	IsPlain        bool
	BatchesAsLines bool
}

// Link is the only way by which a producer, or a source, reaches its broker.
type Link struct {
	Dial guard.Dialer
	TLS  *tls.Config
}

// Producer sends to one destination. It is safe for concurrent use.
type Producer interface {
	// Send returns once the broker has the message for good, with a few words on where. It must return when the link's sockets are closed.
	Send(ctx context.Context, message *hook.Message) (receipt string, _ error)
	Close()
}

// A Producer wraps these in the error for a message that no retry could get through.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrUnfit    = errors.New("the message can never be taken")
)

// ParseURL reads a URL with one of two schemes, the second of which has no TLS. Its errors never quote the text.
func ParseURL(field, text, secure, plain string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != secure && parsed.Scheme != plain || parsed.Hostname() == "" || parsed.RawQuery+parsed.Fragment != "" {
		return nil, hook.Invalid(field, "must be a URL that starts with %s:// or %s://, with no query; in a password, write / ? # and @ as %%2F %%3F %%23 and %%40", secure, plain)
	}
	hostname.SetASCII(parsed)
	return parsed, nil
}
