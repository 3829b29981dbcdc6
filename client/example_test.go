package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/server"
)

// startArauto runs a real server on a temporary database, with the org "acme".
// Your program would use the URL and a key of your own server instead.
func startArauto() (serverURL, operatorKey string, stop func()) {
	dataDir, err := os.MkdirTemp("", "arauto-example-")
	if err != nil {
		log.Fatal(err)
	}
	settings := server.DefaultSettings()
	settings.Listen = "127.0.0.1:0"
	settings.DataDir = dataDir
	settings.AllowHTTP = true
	settings.AllowNetworks = []string{"127.0.0.1/32"}

	ctx, cancel := context.WithCancel(context.Background())
	arauto, err := server.Open(ctx, settings, io.Discard)
	if err != nil {
		log.Fatal(err)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- arauto.Run(ctx) }()

	operator := client.New(arauto.URL, arauto.NewOperatorKey)
	if _, err := operator.CreateOrg(ctx, client.NewOrg{Name: "Acme", ExternalID: "acme"}); err != nil {
		log.Fatal(err)
	}
	return arauto.URL, arauto.NewOperatorKey, func() {
		cancel()
		if err := errors.Join(<-stopped, os.RemoveAll(dataDir)); err != nil {
			log.Fatal(err)
		}
	}
}

// This example registers a webhook for a customer and publishes an event, which Arauto then delivers.
func Example() {
	serverURL, operatorKey, stop := startArauto()
	defer stop()

	delivered := make(chan string, 1)
	customer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		delivered <- request.Header.Get("Webhook-Id")
	}))
	defer customer.Close()

	ctx := context.Background()
	acme := client.New(serverURL, operatorKey).WithOrg("acme")

	webhook, err := acme.CreateWebhook(ctx, client.NewWebhook{URL: customer.URL, Events: []string{"order.*"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("the webhook is", webhook.Status)

	receipt, err := acme.Publish(ctx, client.NewEvent{
		ID:   "order-1042-paid", // With an id, publishing the same event twice stores it once.
		Type: "order.paid",
		Data: json.RawMessage(`{"order":1042}`),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("published", receipt.ID)
	fmt.Println("delivered", <-delivered)

	// Output:
	// the webhook is enabled
	// published order-1042-paid
	// delivered order-1042-paid
}

// A list is an iterator, which reads more pages as the loop needs them.
func ExampleClient_Events() {
	serverURL, operatorKey, stop := startArauto()
	defer stop()

	ctx := context.Background()
	acme := client.New(serverURL, operatorKey).WithOrg("acme")
	_, err := acme.PublishBatch(ctx, []client.NewEvent{
		{Type: "order.created", Data: json.RawMessage(`{"order":1042}`)},
		{Type: "user.created", Data: json.RawMessage(`{"user":7}`)},
		{Type: "order.paid", Data: json.RawMessage(`{"order":1042}`)},
	})
	if err != nil {
		fmt.Println(err)
		return
	}

	for event, err := range acme.Events(ctx, client.FeedQuery{Types: []string{"order.*"}}) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(event.Type, string(event.Data))
	}

	// Output:
	// order.created {"order":1042}
	// order.paid {"order":1042}
}

// Check an error's Code, which is stable. Its Detail is for people, and may change.
func ExampleError() {
	serverURL, operatorKey, stop := startArauto()
	defer stop()

	acme := client.New(serverURL, operatorKey).WithOrg("acme")
	_, err := acme.Webhook(context.Background(), "whk_unknown")
	if apiErr, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(apiErr.Status, apiErr.Code)
	}

	// Output: 404 not_found
}
