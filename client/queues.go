package client

import (
	"context"
	"iter"
	"strconv"
	"time"
)

// Destination is a queue or a bucket that a webhook sends to instead of a URL. Type is "rabbitmq", "kafka", "sqs" or
// "s3", and each type uses some of the other fields.
// The server shows credentials as "***". If you send "***" back, the stored credential is kept.
type Destination struct {
	Type            string   `json:"type,omitzero"`
	URL             string   `json:"url,omitzero"`
	Exchange        string   `json:"exchange,omitzero"`
	RoutingKey      string   `json:"routing_key,omitzero"`
	Brokers         []string `json:"brokers,omitzero"`
	Topic           string   `json:"topic,omitzero"`
	TLS             *bool    `json:"tls,omitzero"`
	Mechanism       string   `json:"mechanism,omitzero"`
	Username        string   `json:"username,omitzero"`
	Password        string   `json:"password,omitzero"`
	QueueURL        string   `json:"queue_url,omitzero"`
	Bucket          string   `json:"bucket,omitzero"`
	Prefix          string   `json:"prefix,omitzero"`
	Endpoint        string   `json:"endpoint,omitzero"`
	Addressing      string   `json:"addressing,omitzero"`
	Region          string   `json:"region,omitzero"`
	AccessKeyID     string   `json:"access_key_id,omitzero"`
	SecretAccessKey string   `json:"secret_access_key,omitzero"`
	SessionToken    string   `json:"session_token,omitzero"`
}

// RejectedMessage is a message from a source that could not become an event.
type RejectedMessage struct {
	ID         int64     `json:"id"`
	Source     string    `json:"source"`
	MessageID  string    `json:"message_id"`
	OrgID      int64     `json:"org_id,omitzero"`
	Reason     string    `json:"reason"`
	RejectedAt time.Time `json:"rejected_at"`
	Headers    Headers   `json:"headers"`
	Size       int       `json:"size"`
	// Body is truncated to 4 KiB in a list.
	Body string `json:"body"`
	// Hidden is set if the key lacks the scope payloads. Body, Headers and Reason are then empty.
	Hidden bool `json:"hidden,omitzero"`
}

func rejectedPath(id int64) string { return "/rejected-messages/" + strconv.FormatInt(id, 10) }

// RejectedMessages lists the rejected messages of a source, oldest first. An empty source means all sources.
// It needs an operator key.
func (c *Client) RejectedMessages(ctx context.Context, source string) iter.Seq2[*RejectedMessage, error] {
	return list[RejectedMessage](ctx, c, "/rejected-messages", parameters{"source": source})
}

// RejectedMessage returns a rejected message, with its whole body.
func (c *Client) RejectedMessage(ctx context.Context, id int64) (*RejectedMessage, error) {
	return get[RejectedMessage](ctx, c, rejectedPath(id))
}

// RetryRejectedMessage publishes a rejected message. If that succeeds, the message is removed from the list.
func (c *Client) RetryRejectedMessage(ctx context.Context, id int64) (*Receipt, error) {
	return post[Receipt](ctx, c, rejectedPath(id)+"/retry")
}

// DeleteRejectedMessage permanently removes a rejected message.
func (c *Client) DeleteRejectedMessage(ctx context.Context, id int64) error {
	return c.delete(ctx, rejectedPath(id))
}
