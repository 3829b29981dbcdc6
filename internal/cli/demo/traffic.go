package demo

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// stayUp gives the console something to show until ctx ends: a shop with steady orders, and receivers in three states of health.
func (s *show) stayUp(ctx context.Context) error {
	receivers := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		time.Sleep(20*time.Millisecond + rand.N(60*time.Millisecond))
		if request.URL.Path == "/legacy-crm" || request.URL.Path == "/warehouse" && rand.IntN(5) == 0 {
			http.Error(w, "upstream database is not responding", http.StatusBadGateway)
		}
	}))
	defer receivers.Close()
	shop, portal, err := s.openShop(ctx, receivers.URL)
	if err != nil {
		return err
	}
	s.invite(portal)
	var wasRefused bool
	for step, ticks := 0, time.Tick(700*time.Millisecond); ; step++ {
		order := strconv.Itoa(2001 + step/len(story))
		event := client.NewEvent{Type: story[step%len(story)], Object: client.Object{Type: "order", ID: order}, Data: orderData(order)}
		// The user may have enforced a schema, or deleted the shop.
		if _, err := shop.Publish(ctx, event); err != nil && ctx.Err() == nil && !wasRefused {
			wasRefused = true
			s.say("One of the shop's events was refused, and the demo goes on: %s", hook.Printable(err.Error(), hook.MaxDescriptionBytes))
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func orderData(id string) json.RawMessage {
	return json.RawMessage(`{"order":` + id + `,"total":"59.90","currency":"BRL","items":[{"sku":"CAFE-500","quantity":2}]}`)
}

func (s *show) openShop(ctx context.Context, receiversURL string) (_ *client.Client, portal string, _ error) {
	operator := client.New(s.server.URL, s.server.NewOperatorKey)
	shop := operator.WithOrg("aurora")
	_, err := operator.CreateOrg(ctx, client.NewOrg{Name: "Café Aurora", ExternalID: "aurora"})
	for i := 0; err == nil && i < len(story); i++ {
		description := "An order was " + strings.TrimPrefix(story[i], "order.") + "."
		_, err = operator.PutEventType(ctx, story[i], client.EventTypeEntry{Description: description, Example: orderData("1042")})
	}
	for _, webhook := range []client.NewWebhook{
		{URL: receiversURL + "/billing", Description: "Invoices and receipts", Events: []string{"order.paid"}},
		{URL: receiversURL + "/warehouse", Description: "Picking and packing", Events: []string{"order.*"}, Ordering: "per_object"},
		{URL: receiversURL + "/legacy-crm", Description: "The old CRM", Events: []string{"order.created"}},
	} {
		if err == nil {
			_, err = shop.CreateWebhook(ctx, webhook)
		}
	}
	if err != nil {
		return nil, "", err
	}
	link, err := shop.CreatePortalLink(ctx, client.PortalLinkOptions{})
	if err != nil {
		return nil, "", err
	}
	return shop, link.URL, nil
}
