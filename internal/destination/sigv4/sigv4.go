// Package sigv4 makes signed requests to SQS and S3. It stands in for their SDK clients because the endpoint is
// a customer's: those would follow its redirects, and read whatever it sends.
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
	service, region string
	credentials     aws.CredentialsProvider
	signer          *v4.Signer
	transport       *http.Transport
}

var regionName = regexp.MustCompile(`^[a-z0-9-]{1,40}$`)

// CheckRegion accepts what can stand in a host name.
func CheckRegion(region string) error {
	if !regionName.MatchString(region) {
		return hook.Invalid("region", "must be like us-east-1")
	}
	return nil
}

// regionalHost matches the hosts of SQS and S3 at AWS, and captures the region.
var regionalHost = regexp.MustCompile(`(?:^|\.)(?:sqs|s3)\.([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com(?:\.cn)?$`)

// CheckRegionOfHost rejects a region other than the one in an AWS host's name, since AWS would reject every signature.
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
	if err == nil && parsed.User != nil {
		return nil, hook.Invalid(field, "cannot hold credentials")
	}
	return parsed, err
}

// Stored returns the credentials in a destination, and never any that the server has.
func Stored(d *hook.Destination) aws.CredentialsProvider {
	credentials := aws.Credentials{AccessKeyID: d.AccessKeyID, SecretAccessKey: d.SecretAccessKey, SessionToken: d.SessionToken}
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
}

// New returns a client. Close it to drop its connections.
func New(service, region string, credentials aws.CredentialsProvider, link broker.Link) *Client {
	return &Client{
		service: service, region: region, credentials: credentials, signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = service == "s3" }),
		// Both services drop a connection that has been idle for 20 seconds.
		transport: &http.Transport{
			DialContext: link.Dial.KeepingEarlyResponses(), TLSClientConfig: link.TLS, DisableCompression: true,
			MaxResponseHeaderBytes: 64 << 10, MaxIdleConnsPerHost: 32, IdleConnTimeout: 15 * time.Second,
		},
	}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Error is a service's refusal.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string {
	return strings.TrimRight(fmt.Sprintf("HTTP %d %s: %s", e.Status, e.Code, e.Message), ": ")
}

// Do returns the first bytes of a successful answer, up to a limit.
func (c *Client) Do(ctx context.Context, method, address string, header http.Header, body []byte, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(body))
	request.Header = header
	request.Header.Set("X-Amz-Content-Sha256", sum)
	request.Header.Set("User-Agent", "Arauto/"+version.String())
	if err := c.signer.SignHTTP(ctx, credentials, request, sum, c.service, c.region, time.Now()); err != nil {
		return nil, err
	}
	request.Header["Idempotency-Key"] = nil // lets the transport resend when an idle connection has been closed
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if response.StatusCode == http.StatusOK {
		return answer, err
	}
	var refusal struct {
		Code    string `json:"__type"`
		Message string
	}
	if json.Unmarshal(answer, &refusal) != nil {
		_ = xml.Unmarshal(answer, &refusal) // without it the status must do
	}
	return nil, &Error{response.StatusCode, refusal.Code[strings.LastIndex(refusal.Code, "#")+1:], refusal.Message}
}
