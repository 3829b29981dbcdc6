// Package sqs is the destination that sends to an SQS queue. On a FIFO queue a lane is a message group.
package sqs

import (
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Kind implements [broker.Kind].
type Kind struct{}

// Fields implements [broker.Kind].
func (Kind) Fields() []string {
	return []string{"queue_url", "region", "access_key_id", "secret_access_key", "session_token?"}
}

// Describe implements [broker.Kind].
func (k Kind) Describe(webhook *hook.Webhook, _ bool) (broker.Description, error) {
	d := &webhook.Destination
	if err := d.CheckFields(k.Fields()...); err != nil {
		return broker.Description{}, err
	}
	queue, err := sigv4.ParseURL("queue_url", d.QueueURL)
	if err != nil {
		return broker.Description{}, err
	}
	if err := sigv4.CheckRegion(d.Region); err != nil {
		return broker.Description{}, err
	}

	return broker.Description{
		Address: d.QueueURL,
		Hosts:   []string{queue.Hostname()},
		IsPlain: queue.Scheme == "http",
	}, nil
}

// Normalize implements [broker.Kind].
func (Kind) Normalize(d *hook.Destination, _ hook.Destination) error {
	if d.QueueURL == "" || d.Region == "" {
		return nil // Describe says what is missing.
	}
	if strings.HasPrefix(d.QueueURL, "arn:") {
		return hook.Invalid("queue_url", "is the queue's ARN; give its URL, such as %s", exampleURL)
	}

	// A FIFO queue is recognized by the end of its URL, so the URL must not end with a slash.
	d.QueueURL = strings.TrimRight(d.QueueURL, "/")
	queue, err := sigv4.ParseURL("queue_url", d.QueueURL)
	if err != nil {
		return err
	}
	if queue.Path == "" {
		return hook.Invalid("queue_url", "names no queue; it must be like %s", exampleURL)
	}
	return sigv4.CheckRegionOfHost(d.Region, queue.Hostname())
}

const exampleURL = "https://sqs.us-east-1.amazonaws.com/123456789012/orders"

// CheckHeaders implements [broker.Kind].
func (Kind) CheckHeaders(header map[string][]string) error {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name == overflowAttribute {
			return hook.Invalid(hook.HeaderField(name), "is reserved on SQS, for the headers beyond its ten attributes")
		}
		if strings.ContainsFunc(header[name][0], isForbidden) {
			return hook.Invalid(hook.HeaderField(name),
				"contains U+FFFE, U+FFFF or a control character, which SQS rejects")
		}
	}
	return nil
}

// isForbidden reports whether SQS rejects a character in a body or an attribute.
func isForbidden(r rune) bool {
	switch r {
	case '\t', '\n', '\r':
		return false
	case 0xFFFE, 0xFFFF:
		return true
	default:
		return r < ' '
	}
}
