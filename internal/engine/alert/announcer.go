// Package alert tells people of the alerts that the store has raised: in the log,
// by mail to the org's admins, and as events in an org of the operator's choice.
//
// Each of those has a goroutine of its own and shares none with delivery, so a
// dead mail server delays nothing but mail.
package alert

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// lease outlasts any one try, so that two nodes do not send the same notice.
	lease = 2 * time.Minute
	// A notice is tried again after a pause that doubles up to longestPause, for about three days.
	firstPause, longestPause = 2 * time.Second, 30 * time.Minute
	maxAttempts              = 150
)

// errHopeless marks a failure that trying again would not mend.
var errHopeless = errors.New("refused for good")

// Announcer sends alerts on their way.
type Announcer struct {
	Store *store.Store
	Log   *slog.Logger
	// Mailer is nil where no mail is sent.
	Mailer    *Mailer
	PublicURL string
	// AlertsOrg, unless empty, gets the other orgs' alerts as events.
	AlertsOrg hook.OrgName
	Ingester  *ingest.Ingester
}

// Run works until ctx ends.
func (a *Announcer) Run(ctx context.Context) {
	var working sync.WaitGroup
	working.Go(func() { a.repeat(ctx, a.announce) })
	if a.Mailer != nil {
		working.Go(func() { a.repeat(ctx, a.courier(store.ByMail, a.mail)) })
	}
	if a.AlertsOrg != "" {
		if _, err := a.alertsOrg(ctx); hook.CodeOf(err) == hook.CodeNotFound {
			a.Log.Warn("the org in --alerts-org does not exist; alerts will wait for it", "org", a.AlertsOrg)
		}
		working.Go(func() { a.repeat(ctx, a.courier(store.ByEvent, a.publish)) })
	}
	working.Wait()
}

// Channels lists the channels that are turned on.
func (a *Announcer) Channels() []store.Channel {
	var channels []store.Channel
	if a.Mailer != nil {
		channels = append(channels, store.ByMail)
	}
	if a.AlertsOrg != "" {
		channels = append(channels, store.ByEvent)
	}
	return channels
}

type step func(context.Context) (found bool, err error)

// repeat runs a step as long as it finds work, and then once a second.
func (a *Announcer) repeat(ctx context.Context, next step) {
	for ctx.Err() == nil {
		found, err := next(ctx)
		if err != nil && ctx.Err() == nil && hook.CodeOf(err) != hook.CodeNotFound {
			a.Log.Error("cannot send alerts", "error", err)
		}
		if !found || err != nil {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
}

func (a *Announcer) announce(ctx context.Context) (bool, error) {
	alert, err := a.Store.Announce(ctx, a.address)
	if alert == nil || err != nil {
		return false, err
	}
	a.Log.Warn("alert", "type", alert.Type, "org", alert.OrgID, "webhook", alert.WebhookID,
		"pending", alert.Pending, "exhausted", alert.Exhausted, "last_error", hook.WithoutLocation(alert.LastError))
	return true, nil
}

func (a *Announcer) address(org *hook.Org) (notices []*store.Notice) {
	if a.Mailer != nil {
		for _, admin := range slices.Compact(slices.Sorted(slices.Values(org.AdminEmails))) {
			notices = append(notices, &store.Notice{Channel: store.ByMail, Recipient: admin})
		}
	}
	// The alerts org's own alerts would go to the very webhook that is failing, and raise more.
	if a.AlertsOrg != "" && !a.AlertsOrg.Names(org) {
		notices = append(notices, &store.Notice{Channel: store.ByEvent})
	}
	return notices
}

// courier returns the step that sends a channel's next notice.
func (a *Announcer) courier(channel store.Channel, send func(context.Context, *store.Notice) error) step {
	return func(ctx context.Context) (bool, error) {
		notice, err := a.Store.ClaimNotice(ctx, channel, lease)
		if notice == nil || err != nil {
			return false, err
		}
		err = send(ctx, notice)
		ctx = context.WithoutCancel(ctx) // what came of it is stored even if the server is stopping
		switch {
		case err == nil:
		case errors.Is(err, errHopeless) || notice.Attempts >= maxAttempts:
			a.Log.Error("gave up sending an alert", "by", channel, "alert", notice.AlertID, "org", notice.Org.ID, "error", err)
		default:
			a.Log.Warn("cannot send an alert; will try again", "by", channel, "alert", notice.AlertID, "org", notice.Org.ID, "error", err)
			return true, a.Store.RetryNotice(ctx, notice, min(firstPause<<min(notice.Attempts-1, 20), longestPause))
		}
		return true, a.Store.FinishNotice(ctx, notice)
	}
}

func (a *Announcer) mail(ctx context.Context, notice *store.Notice) error {
	return a.Mailer.send(ctx, notice, a.PublicURL)
}
