package client

import (
	"context"
	"iter"
	"net/http"
	"strconv"
	"time"
)

// Destination is a queue or a bucket that a webhook has in place of a URL. Type is "rabbitmq", "kafka", "sqs" or "s3",
// and each takes some of the other fields. Credentials are shown as "***", which keeps them when it is sent back.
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

// RejectedMessage came from a source, and could not become an event.
type RejectedMessage struct {
	ID         int64     `json:"id"`
	Source     string    `json:"source"`
	MessageID  string    `json:"message_id"`
	OrgID      int64     `json:"org_id,omitzero"`
	Reason     string    `json:"reason"`
	RejectedAt time.Time `json:"rejected_at"`
	Headers    Headers   `json:"headers"`
	Size       int       `json:"size"`
	// Body is cut to 4 KiB in a list.
	Body string `json:"body"`
}

func rejectedPath(id int64) string { return "/rejected-messages/" + strconv.FormatInt(id, 10) }

// RejectedMessages lists those of a source, or for "" of all, oldest first. It needs an operator key.
func (c *Client) RejectedMessages(ctx context.Context, source string) iter.Seq2[*RejectedMessage, error] {
	return list[RejectedMessage](ctx, c, "/rejected-messages", parameters{"source": source})
}

// RejectedMessage returns one.
func (c *Client) RejectedMessage(ctx context.Context, id int64) (*RejectedMessage, error) {
	return get[RejectedMessage](ctx, c, rejectedPath(id))
}

// RetryRejectedMessage publishes one, which is then kept no more.
func (c *Client) RetryRejectedMessage(ctx context.Context, id int64) (*Receipt, error) {
	return call[Receipt, none](ctx, c, http.MethodPost, rejectedPath(id)+"/retry", nil)
}

// DeleteRejectedMessage removes one for good.
func (c *Client) DeleteRejectedMessage(ctx context.Context, id int64) error {
	return c.delete(ctx, rejectedPath(id))
}
