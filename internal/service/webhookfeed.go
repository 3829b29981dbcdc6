package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// readForWebhook reads one page of a webhook's feed, and reports whether the page is empty because of a hold.
func (s *Feed) readForWebhook(
	ctx context.Context, orgID int64, query store.FeedQuery, request *FeedRequest,
) (*store.FeedPage, bool, error) {
	var webhook *hook.Webhook
	page, err := engine.Read(ctx, s.options.DB, func(tx *store.Tx) (*store.WebhookFeedPage, error) {
		var err error
		webhook, err = feedWebhook(tx, orgID, request)
		if err != nil {
			return nil, err
		}
		if request.APIVersion != "" && request.APIVersion != webhook.APIVersion {
			return nil, hook.Invalid("api_version", "is not the version that the webhook pins; leave it out")
		}
		return tx.For(orgID).Events().WebhookFeed(webhook, query)
	})
	if err != nil {
		return nil, false, err
	}

	// The filter runs here, after the database connection has been released.
	filtered, err := s.options.Ingester.FilterStored(ctx, webhook, page.Missed)
	if err != nil {
		return nil, false, fmt.Errorf("filter the missed events: %w", err)
	}
	page.Items = slices.DeleteFunc(page.Items, func(event *hook.Event) bool {
		return slices.Contains(page.Missed, event.Ref) && !slices.Contains(filtered.Passed, event.Ref)
	})

	for i, event := range page.Items {
		page.Items[i] = event.In(webhook.APIVersion)
		// A webhook gets one version of the data, even if it pins no version.
		page.Items[i].Variants = nil
	}
	return &page.FeedPage, page.Held, nil
}

// feedWebhook returns the webhook that a request names, or else the org's only webhook.
func feedWebhook(tx *store.Tx, orgID int64, request *FeedRequest) (*hook.Webhook, error) {
	if request.WebhookID != "" {
		return tx.For(orgID).Webhooks().Named(request.WebhookID)
	}

	found, err := tx.For(orgID).Webhooks().List(hook.WebhookFilter{}, 0, 1)
	if err != nil {
		return nil, fmt.Errorf("list webhooks: %w", err)
	}
	if found.HasMore {
		return nil, hook.Errorf(hook.CodeAmbiguousWebhook, "the org has several webhooks; name one with webhook_id")
	}
	if len(found.Items) == 0 {
		return nil, hook.Errorf(hook.CodeNotFound, "the org has no webhook; create one, or read the whole feed")
	}
	return found.Items[0], nil
}
