package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// readForWebhook reads one page of a webhook's feed, and reports whether a hold keeps it empty.
func (s *Feed) readForWebhook(
	ctx context.Context, query store.FeedQuery, request *FeedRequest,
) (*store.FeedPage, bool, error) {
	var webhook *hook.Webhook
	page, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*store.WebhookFeedPage, error) {
		var err error
		webhook, err = feedWebhook(tx, query.OrgID, request)
		if err != nil {
			return nil, err
		}
		if request.APIVersion != "" && request.APIVersion != webhook.APIVersion {
			return nil, hook.Invalid("api_version", "is not the version that the webhook pins; leave it out")
		}
		return tx.WebhookFeed(webhook, query)
	})
	if err != nil {
		return nil, false, err
	}

	// The filter runs here, after the database connection has been released.
	passing, err := s.options.Ingester.Passing(ctx, webhook, page.Missed)
	if err != nil {
		return nil, false, fmt.Errorf("filter the missed events: %w", err)
	}
	page.Items = slices.DeleteFunc(page.Items, func(event *hook.Event) bool {
		return slices.Contains(page.Missed, event.Ref) && !passing[event.Ref]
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
		return tx.WebhookNamed(orgID, request.WebhookID)
	}

	found, err := tx.Webhooks(hook.WebhookFilter{OrgID: orgID}, 0, 1)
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
