// Package sqs reads an SQS queue as a source.
// A FIFO queue gives a group's messages to one node at a time, which keeps their order.
package sqs

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
	"github.com/arauto-webhooks/arauto/internal/destination/sqs"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	// maxMessages is the most that SQS returns at once.
	maxMessages = 10
	// maxResponseBytes has room for ten messages of 1 MiB, however they are escaped.
	maxResponseBytes = 64 << 20
	// waitSeconds is how long SQS waits for a message to come.
	waitSeconds    = 10
	receiveTimeout = 2 * waitSeconds * time.Second
	// extendSeconds is how much longer Extend keeps the messages invisible.
	extendSeconds = 60
)

type queue struct {
	sqs.Queue
	// receipts identify the messages that Fetch last returned.
	receipts []receipt
}

// New checks a source's settings, and returns its queue without connecting.
func New(ctx context.Context, settings source.Settings, link broker.Link) (source.Queue, error) {
	if err := checkSettings(&settings); err != nil {
		return nil, err
	}
	credentials, err := credentialsFor(ctx, &settings)
	if err != nil {
		return nil, err
	}
	client := sigv4.New("sqs", settings.Region, credentials, link)
	return &queue{Queue: sqs.Queue{Client: client, URL: settings.QueueURL}}, nil
}

func checkSettings(settings *source.Settings) error {
	err := settings.CheckFields("queue_url", "region", "access_key_id?", "secret_access_key?", "session_token?")
	if err != nil {
		return err
	}
	if err := settings.CheckSourceFields(); err != nil {
		return err
	}
	if _, err := sigv4.ParseURL("queue_url", settings.QueueURL); err != nil {
		return err
	}
	if err := sigv4.CheckRegion(settings.Region); err != nil {
		return err
	}
	hasKeyID := settings.AccessKeyID != ""
	hasSecret := settings.SecretAccessKey != ""
	if hasKeyID != hasSecret {
		return hook.Invalid("access_key_id", "and secret_access_key must both be set, or both be left out")
	}
	return nil
}

// credentialsFor returns the access key in the settings, or the server's default AWS credentials if there is none.
func credentialsFor(ctx context.Context, settings *source.Settings) (aws.CredentialsProvider, error) {
	if settings.AccessKeyID != "" {
		return sigv4.Stored(&settings.Destination), nil
	}
	defaults, err := config.LoadDefaultConfig(ctx, config.WithRegion(settings.Region))
	if err != nil {
		return nil, fmt.Errorf("load the server's AWS credentials: %w", err)
	}
	return defaults.Credentials, nil
}

func (q *queue) Probe(ctx context.Context) error {
	request := attributesRequest{QueueURL: q.URL, AttributeNames: []string{"QueueArn"}}
	var ignored struct{}
	return sqs.Call(ctx, q.Queue, "GetQueueAttributes", request, &ignored, maxResponseBytes)
}

func (q *queue) Fetch(ctx context.Context) ([]hook.SourceMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, receiveTimeout)
	defer cancel()
	q.receipts = nil

	request := receiveRequest{
		QueueURL:              q.URL,
		MaxNumberOfMessages:   maxMessages,
		WaitTimeSeconds:       waitSeconds,
		MessageAttributeNames: []string{"All"},
	}
	var response receiveResponse
	if err := sqs.Call(ctx, q.Queue, "ReceiveMessage", request, &response, maxResponseBytes); err != nil {
		return nil, err
	}

	var messages []hook.SourceMessage
	for i, received := range response.Messages {
		message := hook.SourceMessage{ID: received.ID, Header: hook.Headers{}, Body: []byte(received.Body)}
		for name, value := range received.MessageAttributes {
			message.Header[name] = cmp.Or(value.StringValue, string(value.BinaryValue))
		}
		messages = append(messages, message)
		q.receipts = append(q.receipts, receipt{ID: strconv.Itoa(i), ReceiptHandle: received.ReceiptHandle})
	}
	return messages, nil
}

// Extend keeps the messages invisible for longer. Otherwise they would be received again, which counts
// toward the maxReceiveCount of the queue's redrive policy.
func (q *queue) Extend(ctx context.Context) error {
	request := extendRequest{QueueURL: q.URL}
	for _, received := range q.receipts {
		request.Entries = append(request.Entries, extendEntry{receipt: received, VisibilityTimeout: extendSeconds})
	}

	var response batchResponse
	if err := sqs.Call(ctx, q.Queue, "ChangeMessageVisibilityBatch", request, &response, maxResponseBytes); err != nil {
		return fmt.Errorf("extend the visibility timeout: %w", err)
	}
	if len(response.Failed) > 0 {
		return fmt.Errorf("extend the visibility timeout: %s", response.Failed[0].Code)
	}
	return nil
}

func (q *queue) Ack(ctx context.Context) error {
	request := deleteRequest{QueueURL: q.URL, Entries: q.receipts}
	var response batchResponse
	if err := sqs.Call(ctx, q.Queue, "DeleteMessageBatch", request, &response, maxResponseBytes); err != nil {
		return err
	}
	if len(response.Failed) > 0 {
		return fmt.Errorf("a message was not deleted: %s", response.Failed[0].Code)
	}
	return nil
}
