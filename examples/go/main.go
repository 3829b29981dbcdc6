// Command go is a receiver built on the receiver package, which does everything on the manual's checklist.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/arauto-webhooks/arauto/receiver"
	"github.com/arauto-webhooks/arauto/receiver/sqlite"
)

func handle(_ context.Context, event *receiver.Event) error {
	fmt.Println("handled", event.Type, event.ID)
	return nil
}

func main() {
	ctx := context.Background()
	inbox, err := sqlite.Open(ctx, "inbox.db")
	if err != nil {
		log.Fatal(err)
	}

	webhooks, err := receiver.New(receiver.Options{
		Inbox:   inbox,
		Secrets: strings.Fields(os.Getenv("SECRETS")),
		Feed: &receiver.Feed{
			Server:  os.Getenv("SERVER"),
			Key:     os.Getenv("KEY"),
			Webhook: os.Getenv("WEBHOOK"),
		},
		Types:     []string{"order.*"},
		SkipStale: true,
		Handle:    handle,
	})
	if err != nil {
		log.Fatal(err)
	}

	go webhooks.Run(ctx)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), webhooks))
}
