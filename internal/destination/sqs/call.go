package sqs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
)

var errNotSQS = errors.New("the response is not from SQS")

// Queue is a queue's URL, with the client that reaches it.
type Queue struct {
	*sigv4.Client
	URL string
}

// Call makes a request in SQS's JSON protocol, and reads at most maxBytes of the response into output.
// The input must have the field QueueUrl.
func Call[Input, Output any](
	ctx context.Context, queue Queue, action string, input Input, output *Output, maxBytes int64,
) error {
	address, err := sigv4.ParseURL("queue_url", queue.URL)
	if err != nil {
		return err
	}
	body, err := json.Marshal(input)
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}

	endpoint := address.Scheme + "://" + address.Host + "/"
	header := http.Header{
		"Content-Type": {"application/x-amz-json-1.0"},
		"X-Amz-Target": {"AmazonSQS." + action},
	}
	response, err := queue.Do(ctx, http.MethodPost, endpoint, header, body, maxBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(response, output); err != nil {
		return errNotSQS
	}
	return nil
}
