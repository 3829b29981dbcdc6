package receiver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
	"github.com/arauto-webhooks/arauto/signature"
)

// This receiver stores each delivery in SQLite and then handles it. An event that arrives twice is handled once.
// An event that arrives after a later one about the same object is marked as stale.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	directory, err := os.MkdirTemp("", "inbox-")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = os.RemoveAll(directory) }()
	inbox, err := sqlite.Open(ctx, filepath.Join(directory, "inbox.db"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = inbox.Close() }()

	webhooks, err := receiver.New(receiver.Options{
		Inbox:   inbox,
		Secrets: []string{secret},
		Types:   []string{"order.*"},
		Handle: func(_ context.Context, event *receiver.Event) error {
			fmt.Println("handled", event.Type, "stale:", event.Stale)
			if event.Type == "order.shipped" {
				stop() // This ends the example. Your handler would keep running.
			}
			return nil
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}

	// Your program would serve the receiver instead, with http.ListenAndServe(":3000", webhooks).
	deliver(webhooks, "evt_2", "order.paid", 2)
	deliver(webhooks, "evt_2", "order.paid", 2)
	deliver(webhooks, "evt_1", "order.created", 1)
	deliver(webhooks, "evt_3", "order.shipped", 3)

	webhooks.Run(ctx)

	// Output:
	// evt_2 got 204
	// evt_2 got 204
	// evt_1 got 204
	// evt_3 got 204
	// handled order.paid stale: false
	// handled order.created stale: true
	// handled order.shipped stale: false
}

// deliver plays the sender. It signs an event about the order 1042, and posts it to the handler.
func deliver(handler http.Handler, id, eventType string, sequence int) {
	body := fmt.Sprintf(`{"id":%q,"type":%q,"sequence":%d,"object":{"type":"order","id":"1042"}}`,
		id, eventType, sequence)
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", strings.NewReader(body))
	if err := signature.SignStandard(request.Header, id, []byte(body), time.Now(), secret); err != nil {
		log.Fatal(err)
	}

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	fmt.Println(id, "got", response.Code)
}
