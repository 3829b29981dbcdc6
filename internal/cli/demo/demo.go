// Package demo shows Arauto at work: a real server on a temporary database, and a
// real receiver that verifies signatures and fails once.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/server"
)

// Options shape a run.
type Options struct {
	Listen string
	// Exit ends the run after the show, instead of staying up.
	Exit      bool
	Out, Logs io.Writer
}

var story = []string{"order.created", "order.paid", "order.packed", "order.shipped", "order.delivered"}

// Run returns nil only if every event arrived verified and in order.
func Run(ctx context.Context, options Options) (err error) {
	dataDir, err := os.MkdirTemp("", "arauto-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder; set TMPDIR to one that it can write in: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dataDir)) }()

	settings := server.DefaultSettings()
	settings.Listen, settings.DataDir, settings.LogLevel = options.Listen, dataDir, slog.LevelWarn
	settings.AllowHTTP, settings.AllowNetworks = true, []string{"127.0.0.0/8"}
	settings.Profiles = map[string]profile.Spec{settings.DefaultProfile: {RetrySchedule: &[]string{"1s", "5s", "30s"}}}
	practice := startPractice()
	defer practice.Close()
	settings.PracticeURL = practice.URL + "/"
	opened, err := server.Open(ctx, settings, options.Logs)
	if err != nil {
		return err
	}
	receiver := startReceiver(options.Out)
	defer receiver.Close()
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- opened.Run(serving) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()

	show := &show{out: options.Out, server: opened, receiver: receiver}
	if err := show.play(ctx); err != nil || options.Exit {
		return err
	}
	return show.stayUp(ctx)
}

type show struct {
	out      io.Writer
	server   *server.Server
	receiver *receiver
	webhook  *client.Webhook
}

func (s *show) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n", args...) }

func (s *show) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	operator := client.New(s.server.URL, s.server.NewOperatorKey)
	if _, err := operator.CreateOrg(ctx, client.NewOrg{Name: "Acme", ExternalID: "acme"}); err != nil {
		return err
	}
	acme := operator.WithOrg("acme")
	var err error
	s.webhook, err = acme.CreateWebhook(ctx, client.NewWebhook{URL: s.receiver.URL + "/webhooks", Events: []string{"*"}, Secret: s.receiver.secret})
	if err != nil {
		return err
	}
	s.say("Arauto is running on %s, with a temporary database.", s.server.URL)
	s.say("The customer Acme has a webhook at %s, which checks every signature.", s.webhook.URL)
	s.say("\nPublishing %d events at once. The receiver will fail once, on the second.\n", len(story))

	events := make([]client.NewEvent, len(story))
	for i, eventType := range story {
		events[i] = client.NewEvent{Type: eventType, Object: client.Object{Type: "order", ID: "1042"}, Data: json.RawMessage(`{"order":1042,"total":"59.90"}`)}
	}
	receipts, err := acme.PublishBatch(ctx, events)
	if err != nil {
		return err
	}
	published := make([]string, len(receipts))
	for i, receipt := range receipts {
		published[i] = receipt.ID
	}
	arrived, err := s.receiver.await(ctx, len(published))
	if err != nil {
		return err
	}
	if !slices.Equal(arrived, published) {
		return fmt.Errorf("the events were published as %v but arrived as %v", published, arrived)
	}
	s.say("\nAll %d arrived, verified and in order. The later ones waited for the retry.", len(arrived))
	return nil
}

func (s *show) invite(portal string) {
	curl := fmt.Sprintf(`curl -H "Authorization: Bearer %s" -H "Arauto-Org: acme" %s/v1`, s.server.NewOperatorKey, s.server.URL)
	s.say("\nIt is still running, now with a busier customer too. Open their console (the link works once):\n\n  %s", portal)
	s.say("\nOr sign in at %s/console/ as the operator, with the key below.", s.server.URL)
	s.say("\nIn another terminal, publish an event:\n")
	s.say(`  %s/events -d '{"type":"order.refunded","data":{"order":1042}}'`, curl)
	s.say("\nSee every attempt:\n\n  %s/webhooks/%s/deliveries", curl, s.webhook.ID)
	s.say("\nRead the feed:\n\n  %s/webhook-events", curl)
	s.say("\nCtrl-C stops it and removes its data.\n")
}
