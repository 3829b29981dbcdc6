package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	shopEventInterval = 700 * time.Millisecond
	firstShopOrder    = 2001
)

// keepRunning gives the console something to show until ctx ends. It adds a shop with steady orders, whose three
// webhooks are healthy, flaky and failing.
func (d *demo) keepRunning(ctx context.Context, acmeWebhookID string) error {
	receivers := httptest.NewServer(http.HandlerFunc(serveShopWebhooks))
	defer receivers.Close()

	shop, err := d.createShop(ctx, receivers.URL)
	if err != nil {
		return err
	}
	link, err := shop.CreatePortalLink(ctx, client.PortalLinkOptions{})
	if err != nil {
		return fmt.Errorf("create the shop's portal link: %w", err)
	}
	d.suggestNextSteps(link.URL, acmeWebhookID)

	d.publishOrders(ctx, shop)
	return nil
}

// serveShopWebhooks plays the shop's three receivers. Billing always works, the warehouse fails one time in five, and
// the old CRM always fails.
func serveShopWebhooks(w http.ResponseWriter, request *http.Request) {
	time.Sleep(20*time.Millisecond + rand.N(60*time.Millisecond))

	fails := false
	switch request.URL.Path {
	case "/warehouse":
		fails = rand.IntN(5) == 0
	case "/legacy-crm":
		fails = true
	}
	if fails {
		http.Error(w, "upstream database is not responding", http.StatusBadGateway)
	}
}

// createShop creates the shop's org, event types and webhooks. It returns a client that acts in the shop's org.
func (d *demo) createShop(ctx context.Context, receiversURL string) (*client.Client, error) {
	if _, err := d.operator.CreateOrg(ctx, client.NewOrg{Name: "Café Aurora", ExternalID: "aurora"}); err != nil {
		return nil, fmt.Errorf("create the shop: %w", err)
	}

	for _, eventType := range orderEventTypes {
		entry := client.EventTypeEntry{
			Description: "An order was " + strings.TrimPrefix(eventType, "order.") + ".",
			Example:     orderData("1042"),
		}
		if _, err := d.operator.PutEventType(ctx, eventType, entry); err != nil {
			return nil, fmt.Errorf("add %s to the catalog: %w", eventType, err)
		}
	}

	shop := d.operator.WithOrg("aurora")
	webhooks := []client.NewWebhook{
		{
			URL:         receiversURL + "/billing",
			Description: "Invoices and receipts",
			Events:      []string{"order.paid"},
		},
		{
			URL:         receiversURL + "/warehouse",
			Description: "Picking and packing",
			Events:      []string{"order.*"},
			Ordering:    "per_object",
		},
		{
			URL:         receiversURL + "/legacy-crm",
			Description: "The old CRM",
			Events:      []string{"order.created"},
		},
	}
	for _, webhook := range webhooks {
		if _, err := shop.CreateWebhook(ctx, webhook); err != nil {
			return nil, fmt.Errorf("create the shop's webhook: %w", err)
		}
	}
	return shop, nil
}

// publishOrders publishes the events of one order after another, until ctx ends.
func (d *demo) publishOrders(ctx context.Context, shop *client.Client) {
	ticks := time.Tick(shopEventInterval)
	hasReportedError := false
	for order := firstShopOrder; ; order++ {
		orderID := strconv.Itoa(order)
		for _, eventType := range orderEventTypes {
			_, err := shop.Publish(ctx, client.NewEvent{
				Type:   eventType,
				Object: client.Object{Type: "order", ID: orderID},
				Data:   orderData(orderID),
			})
			// An error does not end the demo, because the user may have enforced a schema or deleted the shop.
			if err != nil && ctx.Err() == nil && !hasReportedError {
				hasReportedError = true
				reason := hook.Printable(err.Error(), hook.MaxDescriptionBytes)
				d.say("One of the shop's events was rejected, and the demo goes on: %s", reason)
			}

			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}
}

func orderData(id string) json.RawMessage {
	return fmt.Appendf(nil, `{"order":%s,"total":"59.90","currency":"BRL","items":[{"sku":"CAFE-500","quantity":2}]}`, id)
}
