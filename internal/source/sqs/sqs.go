// Package sqs is the source that reads an SQS queue. A FIFO queue gives a group's messages to one node at a time, which keeps their order.
package sqs

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
	"github.com/arauto-webhooks/arauto/internal/destination/sqs"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

// largestAnswer holds ten messages of 1 MiB, however they are escaped.
const largestAnswer = 64 << 20

type receipt struct {
	ID            string `json:"Id"`
	ReceiptHandle string
}

// attribute has its value in one field or the other, by its type.
type attribute struct {
	StringValue string
	BinaryValue []byte
}

type queue struct {
	sqs.Queue
	receipts []receipt
}

// New checks a source's settings. Without an access key it uses the server's own credentials.
func New(ctx context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	_, err := sigv4.ParseURL("queue_url", settings.QueueURL)
	err = cmp.Or(settings.CheckFields("queue_url", "region", "access_key_id?", "secret_access_key?", "session_token?"), settings.CheckOwn(), err, sigv4.CheckRegion(settings.Region))
	credentials := sigv4.Stored(&settings.Destination)
	switch {
	case err != nil:
		return nil, err
	case (settings.AccessKeyID == "") != (settings.SecretAccessKey == ""):
		return nil, hook.Invalid("access_key_id", "and secret_access_key go together")
	case settings.AccessKeyID == "":
		ambient, err := config.LoadDefaultConfig(ctx, config.WithRegion(settings.Region))
		if err != nil {
			return nil, err
		}
		credentials = ambient.Credentials
	}
	return &queue{Queue: sqs.Queue{Client: sigv4.New("sqs", settings.Region, credentials, link), URL: settings.QueueURL}}, nil
}

func (q *queue) Probe(ctx context.Context) error {
	return sqs.Call(ctx, q.Queue, "GetQueueAttributes", struct {
		QueueURL       string `json:"QueueUrl"`
		AttributeNames []string
	}{q.URL, []string{"QueueArn"}}, new(struct{}), largestAnswer)
}

func (q *queue) Fetch(ctx context.Context) (messages []hook.SourceMessage, _ error) {
	const most, waitSeconds = 10, 10
	ctx, cancel := context.WithTimeout(ctx, 2*waitSeconds*time.Second)
	defer cancel()
	var output struct {
		Messages []struct {
			ID                  string `json:"MessageId"`
			ReceiptHandle, Body string
			MessageAttributes   map[string]attribute
		}
	}
	err := sqs.Call(ctx, q.Queue, "ReceiveMessage", struct {
		QueueURL                             string `json:"QueueUrl"`
		MaxNumberOfMessages, WaitTimeSeconds int
		MessageAttributeNames                []string
	}{q.URL, most, waitSeconds, []string{"All"}}, &output, largestAnswer)
	q.receipts = nil
	for i, received := range output.Messages {
		message := hook.SourceMessage{ID: received.ID, Header: hook.Headers{}, Body: []byte(received.Body)}
		for name, value := range received.MessageAttributes {
			message.Header[name] = cmp.Or(value.StringValue, string(value.BinaryValue))
		}
		messages, q.receipts = append(messages, message), append(q.receipts, receipt{strconv.Itoa(i), received.ReceiptHandle})
	}
	return messages, err
}

// Extend keeps the messages invisible for another minute. Otherwise they would be received again, which counts
// toward the maxReceiveCount of the queue's redrive policy.
func (q *queue) Extend(ctx context.Context) error {
	const seconds = 60
	type entry struct {
		receipt
		VisibilityTimeout int
	}
	entries := make([]entry, len(q.receipts))
	for i, received := range q.receipts {
		entries[i] = entry{receipt: received, VisibilityTimeout: seconds}
	}
	input := struct {
		QueueURL string `json:"QueueUrl"`
		Entries  []entry
	}{q.URL, entries}
	var output struct{ Failed []struct{ Code string } }
	if err := sqs.Call(ctx, q.Queue, "ChangeMessageVisibilityBatch", input, &output, largestAnswer); err != nil {
		return fmt.Errorf("extend the visibility timeout: %w", err)
	}
	if len(output.Failed) > 0 {
		return fmt.Errorf("extend the visibility timeout: %s", output.Failed[0].Code)
	}
	return nil
}

func (q *queue) Ack(ctx context.Context) error {
	var output struct{ Failed []struct{ Code string } }
	err := sqs.Call(ctx, q.Queue, "DeleteMessageBatch", struct {
		QueueURL string `json:"QueueUrl"`
		Entries  []receipt
	}{q.URL, q.receipts}, &output, largestAnswer)
	if len(output.Failed) > 0 {
		return fmt.Errorf("a message was not deleted: %s", output.Failed[0].Code)
	}
	return err
}
