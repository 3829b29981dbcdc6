package store

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// noise returns a page that cannot be compressed, and that is the same for the same seed.
func noise(seed byte, number int) []byte {
	page := make([]byte, hook.MaxResponseBodyBytes)
	_, _ = rand.NewChaCha8([32]byte{seed, byte(number), byte(number >> 8)}).Read(page)
	return page
}

// failWith records a failed attempt at the head of a webhook's queue. With no retries, the delivery is then exhausted.
func (f fixture) failWith(webhook *hook.Webhook, retries int, body []byte) {
	f.t.Helper()
	report := failed(f.headReport(webhook))
	report.Outcome.Attempt.ResponseBody = body
	report.Outcome.Attempt.StartedAt = time.Now().Add(-time.Minute)
	report.Outcome.Policy.Schedule = make([]time.Duration, retries)
	_, err := f.Record(f.t.Context(), report)
	expect.NoError(f.t, err)
}

func (f fixture) logOf(webhook *hook.Webhook) []*hook.DeliveryLog {
	f.t.Helper()
	log, err := Read(f.t.Context(), f.Store, func(tx *Tx) (hook.PartialPage[hook.DeliveryLog], error) {
		return tx.Log(&hook.LogQuery{OrgID: webhook.OrgID, OldestFirst: true, Limit: 200})
	})
	expect.NoError(f.t, err)
	return log.Items
}

func (f fixture) erase(orgID int64, eventID string) {
	f.t.Helper()
	expect.NoError(f.t, f.Update(f.t.Context(), orgID, func(tx *Tx) error {
		_, err := tx.Erase(orgID, eventID)
		return err
	}))
}

func TestAnErrorPageIsStoredOnceAndGoesWithItsLastAttempt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook, page, echo := f.webhook(), noise(1, 0), noise(2, 0)
		f.publish(webhook.OrgID, "wanted", 3)
		f.failWith(webhook, 0, page)
		f.failWith(webhook, 0, page)
		f.failWith(webhook, 0, echo)
		expect.Equal(t, f.counts("response_bodies"), []int{2})

		log := f.logOf(webhook)
		f.erase(webhook.OrgID, log[0].EventID)
		f.erase(webhook.OrgID, log[2].EventID)
		expect.Equal(t, f.counts("response_bodies"), []int{1})
		log = f.logOf(webhook)
		expect.Equal(t, len(log[0].History[0].ResponseBody), 0)
		expect.Equal(t, log[1].History[0].ResponseBody, page)

		_, _, err := f.Prune(t.Context(), time.Now().Add(time.Hour), 0)
		expect.NoError(t, err)
		expect.Equal(t, f.counts("attempts", "response_bodies"), []int{0, 0})
	})
}

func TestAFailedAttemptWithTheSamePageTakesUnderOneKiB(t *testing.T) {
	const attempts = 200
	f := open(t, testdb.SQLite(t))
	webhook := f.webhook()
	f.publish(webhook.OrgID, "wanted", attempts)
	fileSize := func() (size int) {
		expect.NoError(t, f.View(t.Context(), func(tx *Tx) error {
			return tx.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", nil, into(&size))
		}))
		return size
	}

	before := fileSize()
	for range attempts {
		f.failWith(webhook, 0, noise(1, 0))
	}
	each := (fileSize() - before) / attempts
	t.Logf("%d bytes an attempt", each)
	if each >= 1024 {
		t.Errorf("an attempt takes %d bytes, and should take under 1 KiB", each)
	}
}

func TestAnEventWithManyAttemptsIsErasedInSteps(t *testing.T) {
	const attempts = sweepSize + 10
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		f := open(t, database)
		webhook := f.webhook()
		f.publish(webhook.OrgID, "wanted", 1)
		for i := range attempts {
			f.failWith(webhook, attempts, noise(1, i))
		}
		eventID := f.logOf(webhook)[0].EventID
		expect.Equal(t, f.counts("response_bodies"), []int{attempts})

		// The event is not marked until the last step, so a crash before that does not pass for an erasure.
		expect.NoError(t, f.PrepareErase(t.Context(), webhook.OrgID, eventID))
		expect.Equal(t, f.counts("response_bodies", "events WHERE erased"), []int{0, 0})

		f.failWith(webhook, attempts, noise(2, 0))
		f.erase(webhook.OrgID, eventID)
		expect.Equal(t, f.counts("response_bodies", "events WHERE erased", "attempts"), []int{0, 1, attempts + 1})
	})
}

// BenchmarkErase erases an event with 50,000 attempts on SQLite, each with a response of its own,
// and reports the longest that another org's publish waited meanwhile.
func BenchmarkErase(b *testing.B) {
	const webhooks, attemptsEach = 100, 500
	ctx := b.Context()
	key, err := seal.ParseKey(seal.NewKeyText())
	expect.NoError(b, err)
	s, err := Open(ctx, Options{Path: filepath.Join(b.TempDir(), "db"), MasterKey: key})
	expect.NoError(b, err)
	defer func() { expect.NoError(b, s.Close()) }()
	erasing, other := &hook.Org{Name: "erasing"}, &hook.Org{Name: "other"}
	expect.NoError(b, s.Update(ctx, NoOrg, func(tx *Tx) error { return errors.Join(tx.CreateOrg(erasing), tx.CreateOrg(other)) }))

	var longest time.Duration
	for b.Loop() {
		b.StopTimer()
		receipts, err := s.Publish(ctx, publication(erasing.ID, "a", 1))
		expect.NoError(b, err)
		for range webhooks {
			expect.NoError(b, s.Update(ctx, erasing.ID, func(tx *Tx) error {
				return addFailedDelivery(s, tx, receipts[0], attemptsEach)
			}))
		}
		b.StartTimer()

		erased := make(chan error, 1)
		go func() {
			erased <- errors.Join(s.PrepareErase(ctx, erasing.ID, receipts[0].ID), s.Update(ctx, erasing.ID, func(tx *Tx) error {
				_, err := tx.Erase(erasing.ID, receipts[0].ID)
				return err
			}))
		}()
		for len(erased) == 0 {
			began := time.Now()
			_, err := s.Publish(ctx, publication(other.ID, "a", 1))
			expect.NoError(b, err)
			longest = max(longest, time.Since(began))
		}
		expect.NoError(b, <-erased)
	}
	b.ReportMetric(float64(longest.Milliseconds()), "ms-longest-wait")
}

func addFailedDelivery(s *Store, tx *Tx, receipt hook.Receipt, count int) error {
	event, eventErr := tx.Event(receipt.OrgID, receipt.ID)
	ids, idErr := tx.nextIDs(2)
	if err := errors.Join(eventErr, idErr); err != nil {
		return err
	}
	delivery := hook.Delivery{ID: ids[0], WebhookRef: ids[1], OrgID: event.OrgID, EventRef: event.Ref, Status: hook.Exhausted, Attempts: count}
	rows := make([]*attemptRow, count)
	for i := range rows {
		response := s.packResponse(&delivery, noise(1, i))
		rows[i] = &attemptRow{Attempt: hook.Attempt{Number: i + 1, StatusCode: 500}, delivery: delivery, response: response, responseID: response.id}
	}
	return errors.Join(deliveries.insert(tx, &delivery), tx.saveResponses(rows), attempts.insert(tx, rows...))
}
