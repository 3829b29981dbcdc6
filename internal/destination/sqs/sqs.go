// Package sqs is the destination that sends to an SQS queue. On a FIFO queue a lane is a message group.
package sqs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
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
func (Kind) Describe(webhook *hook.Webhook, _ bool) (described broker.Description, _ error) {
	d := &webhook.Destination
	queue, err := sigv4.ParseURL("queue_url", d.QueueURL)
	if err = cmp.Or(d.CheckFields(Kind{}.Fields()...), err, sigv4.CheckRegion(d.Region)); err != nil {
		return described, err
	}
	return broker.Description{Address: d.QueueURL, Hosts: []string{queue.Hostname()}, IsPlain: queue.Scheme == "http"}, nil
}

// Normalize implements [broker.Kind].
func (Kind) Normalize(d *hook.Destination, _ hook.Destination) error {
	if d.QueueURL == "" || d.Region == "" {
		return nil // Describe says what is missing
	}
	if strings.HasPrefix(d.QueueURL, "arn:") {
		return hook.Invalid("queue_url", "is the queue's ARN; give its URL, such as %s", exampleURL)
	}
	d.QueueURL = strings.TrimRight(d.QueueURL, "/") // or a FIFO queue would not be known by its name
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

// overflowAttribute holds, as JSON, the headers that cannot be attributes of their own.
const overflowAttribute = "arauto-headers"

// CheckHeaders implements [broker.Kind].
func (Kind) CheckHeaders(header map[string][]string) error {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name == overflowAttribute {
			return hook.Invalid(hook.HeaderField(name), "is reserved on SQS, for the headers beyond its ten attributes")
		}
		if strings.ContainsFunc(header[name][0], isForbidden) {
			return hook.Invalid(hook.HeaderField(name), "holds U+FFFE, U+FFFF or a control character, which SQS rejects")
		}
	}
	return nil
}

// Queue calls SQS about one queue.
type Queue struct {
	*sigv4.Client
	URL string
}

// Call makes a request, whose input needs its QueueUrl, and reads up to a limit of the answer.
func Call[Input, Output any](ctx context.Context, queue Queue, action string, input Input, output *Output, limit int64) error {
	address, err := sigv4.ParseURL("queue_url", queue.URL)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(input) // which is plain data
	header := http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"AmazonSQS." + action}}
	answer, err := queue.Do(ctx, http.MethodPost, address.Scheme+"://"+address.Host+"/", header, body, limit)
	if err == nil && json.Unmarshal(answer, output) != nil {
		return errors.New("the answer is not SQS's")
	}
	return err
}

// Attribute is one of a message's.
type Attribute struct{ DataType, StringValue string }

type producer struct {
	Queue
	webhookID string
}

// NewProducer implements [broker.Kind].
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	d := &webhook.Destination
	return &producer{Queue{sigv4.New("sqs", d.Region, sigv4.Stored(d), link), d.QueueURL}, webhook.ID}, nil
}

const mostBytes, mostAttributes = 1 << 20, 10

var (
	attributeName = regexp.MustCompile(`^[\w-]{1,256}$`)
	groupName     = regexp.MustCompile(`^[!-~]{1,128}$`)
)

// attributesOf returns the headers, and their size as SQS counts it. Those for which there is no room go together, as JSON, and never one that a signature needs.
func attributesOf(header map[string][]string) (attributes map[string]Attribute, size int) {
	rank := func(name string) int {
		name = strings.ToLower(name)
		return map[bool]int{false: 1}[strings.HasPrefix(name, "webhook-") || strings.HasPrefix(name, "svix-") || strings.Contains(name, "signature") || name == "content-type"]
	}
	names := slices.SortedFunc(maps.Keys(header), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	room, others := mostAttributes, hook.Headers{}
	if len(names) > mostAttributes || slices.ContainsFunc(names, func(name string) bool { return !attributeName.MatchString(name) }) {
		room--
	}
	attributes = map[string]Attribute{}
	add := func(name, value string) {
		attributes[name], size = Attribute{"String", value}, size+len(name)+len("String")+len(value)
	}
	for _, name := range names {
		if len(attributes) < room && attributeName.MatchString(name) {
			add(name, header[name][0])
		} else {
			others[name] = header[name][0]
		}
	}
	if text, _ := json.Marshal(others); len(others) > 0 {
		add(overflowAttribute, string(text))
	}
	return attributes, size
}

func isForbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	input := struct {
		QueueURL          string `json:"QueueUrl"`
		MessageBody       string
		MessageAttributes map[string]Attribute
		Group             string `json:"MessageGroupId,omitempty"`
		Deduplication     string `json:"MessageDeduplicationId,omitempty"`
	}{QueueURL: p.URL, MessageBody: string(message.Body.Bytes())}
	var size int
	switch input.MessageAttributes, size = attributesOf(message.Header); {
	case size+len(input.MessageBody) > mostBytes:
		return "", fmt.Errorf("%w: it has %d bytes with its attributes, and SQS takes 1 MiB", broker.ErrTooLarge, size+len(input.MessageBody))
	case input.MessageBody == "" || strings.ContainsFunc(input.MessageBody, isForbidden):
		return "", fmt.Errorf("%w: SQS takes no empty body, and none with a control character, U+FFFE or U+FFFF", broker.ErrUnfit)
	}
	if strings.HasSuffix(p.URL, ".fifo") {
		if input.Group = message.Key; !groupName.MatchString(input.Group) {
			input.Group = fmt.Sprintf("%x", sha256.Sum256([]byte(message.Key)))
		}
		// SQS drops what a crash has sent again, and not what someone asks to have sent again.
		input.Deduplication = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.webhookID, " ", message.ID, " ", message.Sequence, message.Attempt)))
	}
	var output struct {
		ID string `json:"MessageId"`
	}
	err := Call(ctx, p.Queue, "SendMessage", input, &output, hook.MaxResponseBodyBytes)
	if refusal, refused := errors.AsType[*sigv4.Error](err); refused && (refusal.Status == http.StatusRequestEntityTooLarge || strings.Contains(refusal.Message, "must be shorter than")) {
		return "", fmt.Errorf("%w: %w", broker.ErrTooLarge, refusal)
	} else if err == nil && output.ID == "" {
		return "", errors.New("the answer is not SQS's")
	}
	return "message " + output.ID, err
}
