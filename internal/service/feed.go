package service

import (
	"context"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Feed is an org's events in commit order, whether or not a webhook was subscribed.
type Feed struct {
	options *Options
	closing chan struct{}
	hints   chan struct{} // that another node has committed

	mu      sync.Mutex
	watches map[int64]*watch // by org
}

func newFeed(options *Options) *Feed {
	feed := &Feed{options: options, closing: make(chan struct{}), hints: make(chan struct{}, 1), watches: map[int64]*watch{}}
	options.Store.Listen(feed.wake)
	return feed
}

// EndPolls answers the open long polls, and any later ones, at once.
func (s *Feed) EndPolls() { close(s.closing) }

// FeedRequest selects a stretch of the feed.
type FeedRequest struct {
	Types  []string
	Period hook.Period
	Cursor time.Time
	Limit  int
	// Wait is how long to wait for an event if there is none.
	Wait time.Duration
	// APIVersion, unless empty, is the version to show the data in.
	APIVersion string
	// WebhookID narrows the feed to one webhook's events. OnlyWebhook does so for the org's only webhook.
	WebhookID   string
	OnlyWebhook bool
}

func (s *Feed) query(caller *Caller, request FeedRequest) (query store.FeedQuery, err error) {
	if err := caller.requireInOrg(auth.ReadEvents); err != nil {
		return query, err
	}
	query = store.FeedQuery{OrgID: caller.Org.ID, Period: request.Period, Horizon: s.options.horizon(), Cursor: request.Cursor, Limit: request.Limit}
	query.Patterns, err = ParseTypes("type", request.Types)
	return query, err
}

// Read returns the events after the cursor, oldest first.
func (s *Feed) Read(ctx context.Context, caller *Caller, request FeedRequest) (*store.FeedPage, error) {
	query, err := s.query(caller, request)
	if err != nil {
		return nil, err
	}
	if request.Wait < 0 || request.Wait > hook.MaxLongPoll {
		return nil, hook.Invalid("wait", "must be from 0 to %.0f seconds", hook.MaxLongPoll.Seconds())
	}
	if request.WebhookID != "" && request.OnlyWebhook {
		return nil, hook.Invalid("only_webhook", "cannot go with webhook_id")
	}
	if request.Wait == 0 {
		page, _, err := s.readPage(ctx, query, &request)
		return page, err
	}
	return s.poll(ctx, query, &request)
}

// poll waits until there is something to read, or the request's time is up.
func (s *Feed) poll(ctx context.Context, query store.FeedQuery, request *FeedRequest) (*store.FeedPage, error) {
	watch, err := s.open(query.OrgID)
	if err != nil {
		return nil, err
	}
	defer s.close(query.OrgID, watch)
	deadline := time.After(request.Wait)
	for {
		s.mu.Lock()
		grown := watch.grown // taken before the read, so that no commit falls between the two
		s.mu.Unlock()
		page, isHeld, err := s.readPage(ctx, query, request)
		if err != nil || len(page.Items) > 0 || page.HasMore {
			return page, err
		}

		// Under a hold, new events change nothing. The hold may end on any node, so it is checked every second.
		var checkHold <-chan time.Time
		if isHeld {
			grown = nil
			checkHold = time.After(time.Second)
		}
		select {
		case <-grown:
			query.Cursor = page.Next
			continue
		case <-checkHold:
			continue
		case <-deadline:
		case <-s.closing:
		case <-ctx.Done():
		}
		return page, nil
	}
}

// readPage reads one page, and reports whether a hold keeps it empty.
func (s *Feed) readPage(ctx context.Context, query store.FeedQuery, request *FeedRequest) (*store.FeedPage, bool, error) {
	if request.WebhookID != "" || request.OnlyWebhook {
		return s.readForWebhook(ctx, query, request)
	}
	page, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*store.FeedPage, error) { return tx.Feed(query) })
	if err != nil {
		return nil, false, err
	}
	for i, event := range page.Items {
		page.Items[i] = event.In(request.APIVersion)
	}
	return page, false, nil
}

// Get returns an event that is still in the feed, by its id or else its uid.
func (s *Feed) Get(ctx context.Context, caller *Caller, id string) (*hook.Event, error) {
	if err := caller.requireInOrg(auth.ReadEvents); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*hook.Event, error) { return s.options.feedEvent(tx, caller, id) })
}

func (o *Options) feedEvent(tx *store.Tx, caller *Caller, id string) (*hook.Event, error) {
	event, err := tx.EventNamed(caller.Org.ID, id)
	if err == nil && event.AcceptedAt.Before(o.horizon()) {
		return nil, hook.NotFound("event")
	}
	return event, err
}
