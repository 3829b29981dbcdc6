package receiver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Feed says where to find the events that deliveries may have missed. The first
// reading starts at the oldest event that the server keeps.
//
// Only one webhook's events are read: those that it was owed, or missed while disabled, at its pinned version.
// Cancelled and erased events are left out, and nothing is read while the sender has deliveries on hold.
type Feed struct {
	// Server is a URL such as https://webhooks.example.com.
	Server string
	// Key needs the role admin, and the scope events:read or webhooks:manage.
	Key string
	// Org is needed only with an operator key.
	Org string
	// Webhook is the id of the webhook that delivers here. If it is empty, the org's only webhook
	// is meant. If the org has several, nothing is read, and the error is [ErrSeveralWebhooks].
	Webhook string
	// WholeFeed reads every event of the org instead, even those that no webhook would be sent.
	WholeFeed bool
	// Types narrows the feed further. It is Options.Types if nil.
	Types []string
	// APIVersion is the version of the data, with WholeFeed. Without WholeFeed, the webhook's own is used.
	APIVersion string
	// Interval is an hour if zero.
	Interval time.Duration
	// HTTPClient is [http.DefaultClient] if nil.
	HTTPClient *http.Client
}

func (f *Feed) check() error {
	if f == nil {
		return nil
	}
	if server, err := url.Parse(f.Server); err != nil || server.Host == "" || server.Scheme != "https" && server.Scheme != "http" {
		return errors.New("receiver: the feed's server must be a URL such as https://webhooks.example.com")
	}
	if f.Key == "" || f.Interval < 0 {
		return errors.New("receiver: the feed needs a key, and an interval that is not negative")
	}
	if f.Webhook != "" && f.WholeFeed {
		return errors.New("receiver: the feed takes a Webhook or WholeFeed, not both")
	}
	return checkPatterns(f.Types)
}

func (r *Receiver) reconcileRegularly(ctx context.Context) {
	const firstPause = 2 * time.Second
	interval := cmp.Or(r.options.Feed.Interval, time.Hour)
	for retryPause := firstPause; ; {
		pause := interval
		if err := r.Reconcile(ctx); err == nil {
			retryPause = firstPause
		} else if ctx.Err() == nil {
			pause, retryPause = min(retryPause, interval), min(2*retryPause, 5*time.Minute)
			r.options.Log.Error("cannot reconcile with the webhook feed; will try again", "error", err)
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

type feedPage struct {
	Events     []json.RawMessage `json:"data"`
	NextCursor string            `json:"next_cursor"`
	HasMore    bool              `json:"has_more"`
}

// ErrSeveralWebhooks means that the [Feed] names no webhook and the org has several, so it is not known whose events to read.
var ErrSeveralWebhooks = errors.New("receiver: the org has several webhooks; name the one that delivers here, or ask for the whole feed")

var errCursorExpired = errors.New("the cursor has expired")

// Reconcile reads the feed from the stored cursor to its end, and stores the events
// that are missing. It waits out a 429. [Receiver.Run] calls it regularly.
func (r *Receiver) Reconcile(ctx context.Context) error {
	feed := r.options.Feed
	if feed == nil {
		return errors.New("receiver: there is no Feed to reconcile with")
	}
	for {
		stored, err := r.options.Inbox.Cursor(ctx)
		if err != nil {
			return err
		}
		cursor, same := r.usableCursor(stored)
		page, err := r.readFeed(ctx, cursor)
		if errors.Is(err, errCursorExpired) {
			r.options.Log.Warn("the webhook feed has dropped events since it was last read; reading what is left")
			cursor = ""
			page, err = r.readFeed(ctx, cursor)
		}
		if err != nil {
			return err
		}
		entries, err := r.entriesOf(page)
		if err == nil {
			err = r.makeRoom(ctx, len(entries))
		}
		if err == nil {
			err = r.options.Inbox.AddPage(ctx, entries, stored, r.cursorPrefix(feed.WholeFeed)+page.NextCursor, !same)
		}
		if r.wake(); err != nil || !page.HasMore {
			return err
		}
	}
}

// usableCursor returns the server's part of a stored cursor, unless the cursor would skip events of the present query.
func (r *Receiver) usableCursor(stored string) (string, bool) {
	for _, wholeFeed := range []bool{r.options.Feed.WholeFeed, true} {
		if cursor, found := strings.CutPrefix(stored, r.cursorPrefix(wholeFeed)); found {
			return cursor, true
		}
	}
	return "", false
}

// cursorPrefix identifies the query that a stored cursor belongs to. Under another query, that cursor would skip events.
func (r *Receiver) cursorPrefix(wholeFeed bool) string {
	feed := r.options.Feed
	query := slices.Concat([]string{feed.Org}, r.feedTypes())
	if !wholeFeed {
		query = append(query, "webhook="+feed.Webhook)
	}
	return fmt.Sprintf("%x ", sha256.Sum256(fmt.Appendf(nil, "%q", query)))
}

func (r *Receiver) feedTypes() []string {
	if len(r.options.Feed.Types) > 0 {
		return r.options.Feed.Types
	}
	return r.options.Types
}

func (r *Receiver) entriesOf(page *feedPage) (entries []Entry, _ error) {
	for _, body := range page.Events {
		event, err := parseEvent(body, "", "")
		if err != nil {
			return nil, fmt.Errorf("in the feed: %w", err)
		}
		if matches(r.options.Types, event.Type) {
			entries = append(entries, Entry{ID: event.ID, Body: body})
		}
	}
	return entries, nil
}

func (r *Receiver) readFeed(ctx context.Context, cursor string) (*feedPage, error) {
	query := url.Values{"limit": {"200"}, "type": r.feedTypes()}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	feed := r.options.Feed
	switch {
	case feed.Webhook != "":
		query.Set("webhook_id", feed.Webhook)
	case !feed.WholeFeed:
		query.Set("only_webhook", "true")
	case feed.APIVersion != "":
		query.Set("api_version", feed.APIVersion)
	}
	for {
		page, wait, err := feed.get(ctx, query)
		if wait == 0 {
			return page, err
		}
		if !sleep(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}

// get returns a page, or how long the server asks to be left alone.
func (f *Feed) get(ctx context.Context, query url.Values) (_ *feedPage, wait time.Duration, _ error) {
	const maxPageBytes = 16 << 20
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(f.Server, "/")+"/v1/webhook-events?"+query.Encode(), nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header.Set("Authorization", "Bearer "+f.Key)
	if f.Org != "" {
		request.Header.Set("Arauto-Org", f.Org)
	}
	response, err := cmp.Or(f.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, maxPageBytes))
	switch response.StatusCode {
	case http.StatusOK:
		page := new(feedPage)
		if err := answer.Decode(page); err != nil || page.NextCursor == "" {
			return nil, 0, fmt.Errorf("the answer of %s is not a page of the feed", f.Server)
		}
		return page, 0, nil
	case http.StatusTooManyRequests:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return nil, time.Duration(max(1, seconds)) * time.Second, nil
	case http.StatusGone:
		return nil, 0, errCursorExpired
	default:
		var problem struct{ Code, Detail string }
		_ = answer.Decode(&problem) // without it the status must do
		if problem.Code == "ambiguous_webhook" {
			return nil, 0, ErrSeveralWebhooks
		}
		return nil, 0, fmt.Errorf("the feed answered %s: %s", response.Status, problem.Detail)
	}
}
