package sqs

// The types in this file are the requests and responses of SQS's JSON protocol, with only the fields that are used.

type attributesRequest struct {
	QueueURL       string `json:"QueueUrl"`
	AttributeNames []string
}

type receiveRequest struct {
	QueueURL              string `json:"QueueUrl"`
	MaxNumberOfMessages   int
	WaitTimeSeconds       int
	MessageAttributeNames []string
}

type receiveResponse struct {
	Messages []receivedMessage
}

type receivedMessage struct {
	ID                string `json:"MessageId"`
	ReceiptHandle     string
	Body              string
	MessageAttributes map[string]attribute
}

// attribute has its value in one field or the other, depending on its type.
type attribute struct {
	StringValue string
	BinaryValue []byte
}

// receipt names a received message in a later request. ID only has to be unique within that request.
type receipt struct {
	ID            string `json:"Id"`
	ReceiptHandle string
}

type extendRequest struct {
	QueueURL string `json:"QueueUrl"`
	Entries  []extendEntry
}

type extendEntry struct {
	receipt
	VisibilityTimeout int
}

type deleteRequest struct {
	QueueURL string `json:"QueueUrl"`
	Entries  []receipt
}

// batchResponse lists the entries that failed, in a request that succeeded as a whole.
type batchResponse struct {
	Failed []struct{ Code string }
}
