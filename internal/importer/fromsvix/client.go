package fromsvix

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/version"
)

// client reads a Svix server, no faster than that allows.
type client struct {
	server, token string
	http          *http.Client
	// restUntil holds every request back after one has got 429, in nanoseconds since 1970.
	restUntil atomic.Int64
}

// statusError is an answer that another try would not change.
type statusError struct {
	path   string
	status int
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("GET %s: %d %s", e.path, e.status, http.StatusText(e.status))
	if e.status == http.StatusUnauthorized || e.status == http.StatusForbidden {
		text += "; check SVIX_TOKEN, and that the URL is that of the token's region"
	}
	return text
}

func hasStatus(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, refusal.status)
}

func get[Answer any](ctx context.Context, c *client, path string) (answer Answer, err error) {
	const mostFailures, mostRests, longestPause = 5, 100, time.Minute
	pause := 100 * time.Millisecond
	for failures, rests := 0, 0; ; pause = min(2*pause, longestPause) {
		select {
		case <-time.After(time.Until(time.Unix(0, c.restUntil.Load()))):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
		body, retryAfter, err := c.fetch(ctx, path)
		switch refusal, refused := errors.AsType[*statusError](err); {
		case err == nil:
			if err := json.Unmarshal(body, &answer); err != nil {
				return answer, fmt.Errorf("GET %s: the answer is not Svix's: %w", path, err)
			}
			return answer, nil
		case refused && refusal.status == http.StatusTooManyRequests:
			rests++
		case refused && (refusal.status < http.StatusInternalServerError || refusal.status == http.StatusNotImplemented):
			return answer, err
		default:
			failures++
		}
		if failures == mostFailures || rests == mostRests {
			return answer, err
		}
		c.restUntil.Store(max(c.restUntil.Load(), time.Now().Add(max(pause, retryAfter)).UnixNano()))
	}
}

func (c *client) fetch(ctx context.Context, path string) (body []byte, retryAfter time.Duration, _ error) {
	const largestAnswer = 64 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server+path, nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Accept": {"application/json"}, "User-Agent": {"Arauto/" + version.String()}}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer)); response.StatusCode != http.StatusOK {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 12)
		return nil, time.Duration(seconds) * time.Second, &statusError{path, response.StatusCode}
	}
	return body, 0, err
}

// pages yields each page of a list. An error is the last thing that it yields.
func pages[Item any](ctx context.Context, c *client, path string, query url.Values) iter.Seq2[[]Item, error] {
	return func(yield func([]Item, error) bool) {
		for query.Set("limit", "250"); ; {
			page, err := get[struct {
				Data     []Item
				Iterator string
				Done     *bool
			}](ctx, c, path+"?"+query.Encode())
			if err == nil && (page.Done == nil || !*page.Done && page.Iterator == query.Get("iterator")) {
				err = fmt.Errorf("GET %s: the answer is not one of Svix's lists", path)
			}
			if !yield(page.Data, err) || err != nil || *page.Done {
				return
			}
			query.Set("iterator", page.Iterator)
		}
	}
}
