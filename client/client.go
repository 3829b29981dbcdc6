// Package client calls Arauto's /v1 API.
//
// A request that fails in a way that may pass (a broken connection, 429, 502, 503
// or 504) is tried again. Each POST carries an idempotency key that its retries
// share, so that it takes effect once.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Client calls one server with one key. It is safe for concurrent use, and its
// With methods return changed copies.
type Client struct {
	server, key    string
	org            string
	idempotencyKey string
	etag           string
	http           *http.Client
	retries        int
	// largestAnswer, unless zero, replaces the usual limit on the bytes of a response.
	largestAnswer int64
}

// New returns a client of the server at a URL such as https://webhooks.example.com.
func New(server, key string) *Client {
	return &Client{server: strings.TrimRight(server, "/"), key: key, retries: 5, http: &http.Client{Timeout: 90 * time.Second, CheckRedirect: stay}}
}

// stay refuses redirects. Following one would turn a POST or DELETE into a GET, whose success would read as theirs.
func stay(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// WithOrg has an operator key act in an org, named as "id:7", "external:acme" or "acme".
// A bare number is an id. If it could also be an external id, calls fail with the code "ambiguous_org".
func (c *Client) WithOrg(org string) *Client {
	changed := *c
	changed.org = org
	return &changed
}

// WithIdempotencyKey uses key instead of a random one, so that a POST takes effect
// once even across runs of the program. Use the copy for one request.
func (c *Client) WithIdempotencyKey(key string) *Client {
	changed := *c
	changed.idempotencyKey = key
	return &changed
}

// WithETag has a change to a webhook or an org fail, with the code "precondition_failed", unless that still has this ETag.
func (c *Client) WithETag(etag string) *Client {
	changed := *c
	changed.etag = etag
	return &changed
}

// WithHTTPClient sends requests through transport, but follows no redirect.
func (c *Client) WithHTTPClient(transport *http.Client) *Client {
	changed := *c
	changed.http = new(*transport)
	changed.http.CheckRedirect = stay
	return &changed
}

// WithRetries sets how often a request is tried again. It is 5 unless set.
func (c *Client) WithRetries(retries int) *Client {
	changed := *c
	changed.retries = retries
	return &changed
}

// Error is an answer of 300 or above.
type Error struct {
	Status int `json:"status"`
	// Code is stable, such as "not_found". It is empty if the answer was not Arauto's.
	Code string `json:"code"`
	// Field is the input at fault, if one was.
	Field      string        `json:"field"`
	Detail     string        `json:"detail"`
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (%s)", e.Detail, strings.TrimSpace(strconv.Itoa(e.Status)+" "+e.Code))
}

type none struct{}

// call makes a request and reads its answer. A nil body is none.
func call[Answer, Body any](ctx context.Context, c *Client, method, path string, body *Body) (*Answer, error) {
	var payload bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&payload)
		encoder.SetEscapeHTML(false) // an event's data is delivered as it is sent
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+"/v1"+path, nil)
	if err != nil {
		return nil, err
	}
	if scheme := request.URL.Scheme; scheme != "http" && scheme != "https" {
		return nil, fmt.Errorf("the server %q must start with https:// or http://", c.server)
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	if c.org != "" {
		request.Header.Set("Arauto-Org", c.org)
	}
	if c.etag != "" {
		request.Header.Set("If-Match", `"`+c.etag+`"`)
	}
	if method == http.MethodPost {
		request.Header.Set("Idempotency-Key", cmp.Or(c.idempotencyKey, rand.Text()))
	}

	text, err := c.sendWithRetries(request, payload.Bytes())
	if err != nil {
		return nil, err
	}
	answer := new(Answer)
	if method == http.MethodDelete {
		return answer, nil
	}
	if err := json.Unmarshal(text, answer); err != nil {
		return nil, fmt.Errorf("the answer of %s is not Arauto's: %w", c.server, err)
	}
	return answer, nil
}

func (c *Client) sendWithRetries(request *http.Request, payload []byte) ([]byte, error) {
	const firstPause, longestPause, longestRetryAfter = 200 * time.Millisecond, 10 * time.Second, 2 * time.Minute
	pause, mayHaveActed := firstPause, false
	for retry := 0; ; retry++ {
		text, err := c.send(request, payload)
		wait := pause/2 + mathrand.N(pause)
		refusal, refused := errors.AsType[*Error](err)
		if refused {
			switch refusal.Status {
			case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
				wait = max(wait, refusal.RetryAfter)
			default:
				if refusal.Status == http.StatusNotFound && request.Method == http.MethodDelete && mayHaveActed {
					return nil, nil // an earlier try went through
				}
				return nil, err
			}
		}
		if network, ok := errors.AsType[*net.OpError](err); (!ok || network.Op != "dial") && (!refused || refusal.Status != http.StatusTooManyRequests) {
			mayHaveActed = true
		}
		if err == nil || retry >= c.retries || wait > longestRetryAfter {
			return text, err
		}
		select {
		case <-time.After(wait):
			pause = min(2*pause, longestPause)
		case <-request.Context().Done():
			return nil, errors.Join(request.Context().Err(), err)
		}
	}
}

func (c *Client) send(template *http.Request, payload []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(template.Context(), template.Method, template.URL.String(), bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header = template.Header
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	const usualLargestAnswer = 32 << 20
	text, err := io.ReadAll(io.LimitReader(response.Body, cmp.Or(c.largestAnswer, usualLargestAnswer)))
	if response.StatusCode < http.StatusMultipleChoices {
		return text, err
	}
	refusal := new(Error)
	_ = json.Unmarshal(text, refusal) // a proxy's error page is not JSON, and then the status must do
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	refusal.Status, refusal.RetryAfter = response.StatusCode, time.Duration(seconds)*time.Second
	refusal.Detail = cmp.Or(refusal.Detail, http.StatusText(response.StatusCode))
	if location := response.Header.Get("Location"); location != "" {
		refusal.Detail = fmt.Sprintf("the server redirects to %q; use its final address", location)
	}
	return nil, refusal
}

func get[Answer any](ctx context.Context, c *Client, path string) (*Answer, error) {
	return call[Answer, none](ctx, c, http.MethodGet, path, nil)
}

func (c *Client) delete(ctx context.Context, path string) error {
	_, err := call[none, none](ctx, c, http.MethodDelete, path, nil)
	return err
}
