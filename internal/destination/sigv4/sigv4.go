// Package sigv4 makes signed requests to SQS and S3. It replaces the SDK's clients because the endpoint belongs
// to a customer. The SDK's clients would follow the endpoint's redirects, and read responses of any size.
package sigv4

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/version"
)

// Client calls one service in one region.
type Client struct {
	service     string
	region      string
	credentials aws.CredentialsProvider
	signer      *v4.Signer
	transport   *http.Transport
}

var regionName = regexp.MustCompile(`^[a-z0-9-]{1,40}$`)

// CheckRegion accepts a region that can be part of a host name.
func CheckRegion(region string) error {
	if !regionName.MatchString(region) {
		return hook.Invalid("region", "must be like us-east-1")
	}
	return nil
}

// regionalHost matches the hosts of SQS and S3 at AWS, and captures the region.
var regionalHost = regexp.MustCompile(`(?:^|\.)(?:sqs|s3)\.([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com(?:\.cn)?$`)

// CheckRegionOfHost rejects a region other than the one in an AWS host's name. AWS would reject every signature.
func CheckRegionOfHost(region, host string) error {
	match := regionalHost.FindStringSubmatch(strings.ToLower(host))
	if match != nil && match[1] != region {
		return hook.Invalid("region", "must be %s, which is the region in the URL", match[1])
	}
	return nil
}

// ParseURL reads the URL of a queue or an endpoint.
func ParseURL(field, text string) (*url.URL, error) {
	parsed, err := broker.ParseURL(field, text, "https", "http")
	if err != nil {
		return nil, err
	}
	if parsed.User != nil {
		return nil, hook.Invalid(field, "cannot contain credentials")
	}
	return parsed, nil
}

// Stored returns a provider of the credentials that are stored in the destination. It never falls back to the server's
// own AWS credentials.
func Stored(d *hook.Destination) aws.CredentialsProvider {
	credentials := aws.Credentials{
		AccessKeyID:     d.AccessKeyID,
		SecretAccessKey: d.SecretAccessKey,
		SessionToken:    d.SessionToken,
	}
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
}

// New returns a client. Close it to drop its connections.
func New(service, region string, credentials aws.CredentialsProvider, link broker.Link) *Client {
	signer := v4.NewSigner(func(options *v4.SignerOptions) {
		options.DisableURIPathEscaping = service == "s3"
	})
	transport := &http.Transport{
		DialContext:            link.Dial.KeepingEarlyResponses(),
		TLSClientConfig:        link.TLS,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        15 * time.Second, // Both services drop a connection that has been idle for 20 seconds.
	}
	return &Client{
		service:     service,
		region:      region,
		credentials: credentials,
		signer:      signer,
		transport:   transport,
	}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Error is an error response from the service.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string {
	return strings.TrimRight(fmt.Sprintf("HTTP %d %s: %s", e.Status, e.Code, e.Message), ": ")
}

// Do makes a request, and returns at most maxBytes of the response's body. Any status but 200 gives an [*Error].
func (c *Client) Do(
	ctx context.Context, method, address string, header http.Header, body []byte, maxBytes int64,
) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", "Arauto/"+version.String())
	if err := c.sign(ctx, request, body); err != nil {
		return nil, err
	}
	// A nil entry is not sent. It lets the transport resend the request if an idle connection has been closed.
	request.Header["Idempotency-Key"] = nil

	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	content, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	if response.StatusCode != http.StatusOK {
		return nil, parseError(response.StatusCode, content)
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

func (c *Client) sign(ctx context.Context, request *http.Request, body []byte) error {
	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	bodyHash := fmt.Sprintf("%x", sha256.Sum256(body))
	request.Header.Set("X-Amz-Content-Sha256", bodyHash)
	return c.signer.SignHTTP(ctx, credentials, request, bodyHash, c.service, c.region, time.Now())
}

// parseError reads the body of an error response, which is JSON from SQS and XML from S3.
func parseError(status int, body []byte) *Error {
	var fields struct {
		Code    string `json:"__type"`
		Message string
	}
	if err := json.Unmarshal(body, &fields); err != nil {
		_ = xml.Unmarshal(body, &fields) // If this fails too, the error has only the status.
	}

	// SQS puts a namespace and a # before its codes.
	code := fields.Code[strings.LastIndex(fields.Code, "#")+1:]
	return &Error{Status: status, Code: code, Message: fields.Message}
}
