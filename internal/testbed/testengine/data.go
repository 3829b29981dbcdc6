package testengine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/job"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// Wanted is the event type that the webhooks of [Engine.NewWebhook] are subscribed to.
const Wanted = "wanted"

// NewWebhook creates an org with one strict webhook.
func (e *Engine) NewWebhook() *hook.Webhook {
	e.T.Helper()
	org := &hook.Org{Name: "acme"}
	e.UpdateInstallation(func(tx *store.Tx) error { return tx.Orgs().Create(org) })
	return e.AddWebhook(org.ID)
}

// AddWebhook gives an org another strict webhook.
func (e *Engine) AddWebhook(orgID int64) *hook.Webhook {
	e.T.Helper()
	webhook := &hook.Webhook{
		ID:       hook.NewWebhookID(),
		URL:      "https://example.com/a-token",
		Patterns: hook.Patterns{Wanted},
		Ordering: hook.Strict,
		Secrets:  hook.Secrets{{Text: "whsec_in_the_clear"}},
		Queue:    hook.Queue{Status: hook.Enabled},
	}
	e.Update(orgID, func(tx *store.Tx) error { return tx.For(orgID).Webhooks().Create(webhook) })
	return webhook
}

// WithWebhook calls write in a transaction, with the webhook's current stored state.
func (e *Engine) WithWebhook(webhook *hook.Webhook, write func(*store.Tx, *hook.Webhook) error) {
	e.T.Helper()
	e.Update(webhook.OrgID, func(tx *store.Tx) error {
		current, err := tx.For(webhook.OrgID).Webhooks().At(webhook.Ref)
		if err != nil {
			return err
		}
		return write(tx, current)
	})
}

// Edit changes a stored webhook.
func (e *Engine) Edit(webhook *hook.Webhook, change func(*hook.Webhook)) {
	e.T.Helper()
	e.WithWebhook(webhook, func(tx *store.Tx, current *hook.Webhook) error {
		change(current)
		return tx.For(current.OrgID).Webhooks().Save(current)
	})
}

// Publication returns a publication of count identical events for an org.
func Publication(orgID int64, eventType string, count int) commit.Publication {
	event := hook.Event{OrgID: orgID, Type: eventType, Data: []byte("{}")}
	return commit.Publication{Events: slices.Repeat([]hook.Event{event}, count)}
}

// Publish publishes count identical events.
func (e *Engine) Publish(orgID int64, eventType string, count int) []hook.Receipt {
	e.T.Helper()
	return e.PublishEvents(Publication(orgID, eventType, count).Events...)
}

// PublishEvents publishes events together. It runs no filter.
func (e *Engine) PublishEvents(events ...hook.Event) []hook.Receipt {
	e.T.Helper()
	receipts, err := e.Committer.Publish(e.T.Context(), commit.Publication{Events: events})
	expect.NoError(e.T, err)
	return receipts
}

// PublishLarge publishes events of 800 kB that hardly compress.
func (e *Engine) PublishLarge(orgID int64, count int) {
	e.T.Helper()
	data := fmt.Appendf(nil, `"%x"`, Noise(0, 400_000))
	for range count {
		e.PublishEvents(hook.Event{OrgID: orgID, Type: "large", Data: data})
	}
}

// Noise returns bytes that cannot be compressed, and that are the same for the same seed.
func Noise(seed, length int) []byte {
	noise := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(noise) // This never fails.
	return noise
}

// HeadReport returns the report of an attempt at a webhook's next delivery. The report's policy allows no retries.
func (e *Engine) HeadReport(webhook *hook.Webhook, statusCode int) commit.Report {
	e.T.Helper()
	page := Read(e, func(tx *store.Tx) (*store.QueuePage, error) {
		return tx.For(webhook.OrgID).Queues().Page(webhook.Ref, store.Portion{Tasks: 1, Bytes: 8 << 20}, nil)
	})
	attempt := hook.Attempt{Number: 1, StatusCode: statusCode, StartedAt: time.Now()}
	return commit.Report{
		Deliveries: []hook.Delivery{page.Tasks[0].Delivery},
		Revision:   page.Webhook.Queue.Revision,
		Outcome:    hook.Outcome{Attempt: attempt, Policy: &hook.Policy{}},
	}
}

// Record stores an attempt.
func (e *Engine) Record(report commit.Report) *commit.Recorded {
	e.T.Helper()
	recorded, err := e.Committer.Record(e.T.Context(), report)
	expect.NoError(e.T, err)
	return recorded
}

// Fail records a failed attempt at a webhook's next delivery, whose retries are due at once.
func (e *Engine) Fail(webhook *hook.Webhook, retries int, responseBody []byte) {
	e.T.Helper()
	report := e.HeadReport(webhook, 500)
	report.Outcome.Attempt.ResponseBody = responseBody
	report.Outcome.Attempt.StartedAt = time.Now().Add(-time.Minute)
	report.Outcome.Policy.Schedule = make([]time.Duration, retries)
	e.Record(report)
}

// Erase erases one event.
func (e *Engine) Erase(orgID int64, eventID string) {
	e.T.Helper()
	e.Update(orgID, func(tx *store.Tx) error {
		_, err := job.EraseEvent(tx, orgID, eventID, "")
		return err
	})
}

// Prune deletes the first batch of each org's events, as retention would if they were all old. It keeps what is pending.
func (e *Engine) Prune() {
	e.T.Helper()
	e.UpdateInstallation(func(tx *store.Tx) error {
		events := tx.All().Events()
		orgs, err := tx.Orgs().RetentionsAfter(0, store.BatchRows)
		if err != nil {
			return err
		}
		fromStart := map[int64]time.Time{}
		for _, org := range orgs {
			fromStart[org.OrgID] = time.Time{}
		}
		feeds, err := events.EntriesAfter(fromStart, store.BatchRows)
		if err != nil {
			return err
		}
		ages, err := events.Ages(store.RefsOf(slices.Concat(slices.Collect(maps.Values(feeds))...)))
		if err != nil {
			return err
		}
		unused, err := events.Unused(ages, time.Now().Add(time.Hour))
		if err != nil {
			return err
		}
		return events.Prune(unused)
	})
}

// RunJobs runs all jobs to their end, except resume and recover jobs.
func (e *Engine) RunJobs() {
	e.T.Helper()
	for e.JobRound() {
		continue
	}
}

// JobRound runs one step of each job that [Engine.RunJobs] would run. It reports whether any step ran.
func (e *Engine) JobRound() bool {
	e.T.Helper()
	hasMoved, err := e.Jobs.Round(e.T.Context())
	expect.NoError(e.T, err)
	return hasMoved
}

// AnnounceAlerts closes the alerts that are due, and returns them.
func (e *Engine) AnnounceAlerts() []*hook.Alert {
	e.T.Helper()
	var announced []*hook.Alert
	e.UpdateInstallation(func(tx *store.Tx) error {
		for {
			alert, err := tx.All().Alerts().NextToAnnounce()
			if hook.CodeOf(err) == hook.CodeNotFound {
				return nil
			}
			if err != nil {
				return err
			}
			alert.Announced = true
			announced = append(announced, alert)
			if err := tx.All().Alerts().Save(alert); err != nil {
				return err
			}
		}
	})
	return announced
}
