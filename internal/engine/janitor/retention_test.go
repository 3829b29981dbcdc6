package janitor_test

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/janitor"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

func setRetention(e *testengine.Engine, orgID int64, retention time.Duration) {
	e.UpdateInstallation(func(tx *store.Tx) error {
		org, err := tx.Orgs().Get(orgID)
		if err != nil {
			return err
		}
		org.Retention = retention
		return tx.Orgs().Save(org)
	})
}

// expireAfter runs a janitor as if some time had passed since the present.
func expireAfter(t *testing.T, sweeper *janitor.Janitor, elapsed time.Duration) {
	t.Helper()
	expect.NoError(t, sweeper.ExpireAt(t.Context(), time.Now().Add(elapsed)))
}

func eventsOf(orgID int64) string { return fmt.Sprintf("events WHERE org_id = %d", orgID) }

func TestEachOrgsEventsExpireByItsOwnRetention(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		long := e.NewWebhook().OrgID
		usual := e.NewWebhook().OrgID
		short := e.NewWebhook().OrgID
		setRetention(e, long, 400*day)
		setRetention(e, short, day)
		// There are enough events for SQLite to index some of them and not others.
		for _, orgID := range []int64{long, usual, short, short} {
			e.Publish(orgID, "unwanted", 400)
		}
		e.Publish(short, testengine.Wanted, 1)

		sweeper := newJanitor(e)
		steps := []struct {
			elapsed            time.Duration
			long, usual, short int
		}{
			{elapsed: 23 * time.Hour, long: 400, usual: 400, short: 801},
			{elapsed: 25 * time.Hour, long: 400, usual: 400, short: 1},
			{elapsed: 31 * day, long: 400, usual: 0, short: 1},
			{elapsed: 401 * day, long: 0, usual: 0, short: 1},
		}
		for _, step := range steps {
			expireAfter(t, sweeper, step.elapsed)
			e.ExpectRows(eventsOf(long), step.long)
			e.ExpectRows(eventsOf(usual), step.usual)
			e.ExpectRows(eventsOf(short), step.short)
		}
		e.ExpectRows("deliveries WHERE status = 'pending'", 1)
	})
}

func TestTheEventsOfALongRetentionAreNotRead(t *testing.T) {
	e := testengine.Open(t, testdb.SQLite(t))
	orgID := e.NewWebhook().OrgID
	setRetention(e, orgID, 400*day)
	e.Publish(orgID, "unwanted", 10)

	sweeper := newJanitor(e)
	expireAfter(t, sweeper, 100*day)
	expect.Equal(t, sweeper.WalkedOrgs(), 0)
}

func TestALongerRetentionStopsADeletionInProgress(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		e.Publish(orgID, "unwanted", store.BatchRows+50)
		sweeper := newJanitor(e)
		horizon := time.Now().Add(day)
		_, err := sweeper.PruneBatch(t.Context(), horizon)
		expect.NoError(t, err)
		e.ExpectRows("events", 50)

		setRetention(e, orgID, 90*day)
		_, err = sweeper.PruneBatch(t.Context(), horizon)
		expect.NoError(t, err)
		e.ExpectRows("events", 50)
	})
}

func TestTheFeedCanBeReadAfreshOnceARetentionIsLonger(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		e.Publish(orgID, testengine.Wanted, 1)
		e.Publish(orgID, "unwanted", 2)
		read := func(cursor time.Time) (*store.FeedPage, error) {
			return engine.Read(t.Context(), e.DB, func(tx *store.Tx) (*store.FeedPage, error) {
				return tx.For(orgID).Events().Feed(store.FeedQuery{Cursor: cursor, Limit: 1})
			})
		}
		before, err := read(time.Time{})
		expect.NoError(t, err)

		// The pending event stays, and the two after it go.
		setRetention(e, orgID, day)
		expireAfter(t, newJanitor(e), 2*day)
		setRetention(e, orgID, 90*day)
		newer := e.Publish(orgID, "unwanted", 2)

		_, err = read(before.Next)
		expect.Equal(t, hook.CodeOf(err), hook.CodeCursorExpired)
		var cursor time.Time
		for _, want := range newer {
			page, err := read(cursor)
			expect.NoError(t, err)
			expect.Equal(t, page.Items[0].ID, want.ID)
			cursor = page.Next
		}
	})
}

func TestAnEventFromAClockThatRanAheadDelaysNoOtherOrg(t *testing.T) {
	database := testdb.SQLite(t)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * day)
		e := testengine.Open(t, database)
		e.Publish(e.NewWebhook().OrgID, "unwanted", 1)
	})
	// The clock has been corrected. Later it passes the first event's time, which then looks recent.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(75 * day)
		e := testengine.Open(t, database)
		other := e.NewWebhook().OrgID
		e.Publish(other, "unwanted", 1)

		expireAfter(t, newJanitor(e), 31*day)
		e.ExpectRows(eventsOf(other), 0)
		e.ExpectRows("events", 1)
	})
}

func setTypeRetention(e *testengine.Engine, eventType string, retention time.Duration) {
	e.UpdateInstallation(func(tx *store.Tx) error {
		_, err := tx.Catalog().Put(&hook.EventType{Name: eventType, PayloadRetention: retention})
		return err
	})
}

func eventWithRetention(orgID int64, id, eventType string, retention time.Duration) hook.Event {
	return hook.Event{
		OrgID:  orgID,
		ID:     id,
		Type:   eventType,
		Data:   []byte(`{"name":"Ana"}`),
		Tags:   hook.Tags{"patient:9"},
		Extras: hook.Extras{PayloadRetention: retention},
	}
}

func TestTheShortestPayloadRetentionApplies(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		setTypeRetention(e, "lab", 2*day)
		e.PublishEvents(
			eventWithRetention(orgID, "day1", "lab", day),
			eventWithRetention(orgID, "day2_by_type", "lab", 0),
			eventWithRetention(orgID, "day2_despite_own", "lab", 5*day),
			eventWithRetention(orgID, "day3", "other", 3*day),
			eventWithRetention(orgID, "never", "other", 0),
		)

		sweeper := newJanitor(e)
		for days, wantErased := range []int{0, 1, 3, 4, 4} {
			expireAfter(t, sweeper, time.Duration(days)*day+time.Hour)
			e.ExpectRows("events WHERE erased", wantErased)
			e.ExpectRows(fmt.Sprintf("events WHERE erased AND id < 'day%d'", days+1), wantErased)
			e.ExpectRows("event_tags", 5-wantErased)
		}
		e.ExpectRows("payload_checks", 0)

		expireAfter(t, sweeper, 31*day)
		e.ExpectRows("events", 0)
		e.ExpectRows("event_tags", 0)
	})
}

func TestATypesPayloadRetentionAppliesToStoredEvents(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		first := e.NewWebhook().OrgID
		second := e.NewWebhook().OrgID
		e.Publish(first, "lab", 600)
		e.Publish(second, "lab", 1)
		e.Publish(second, "visit", 1)
		sweeper := newJanitor(e)
		setTypeRetention(e, "lab", day)
		setTypeRetention(e, "visit", day)
		expireAfter(t, sweeper, time.Hour)
		e.ExpectRows("payload_checks", 602)

		setTypeRetention(e, "lab", 10*day)
		setTypeRetention(e, "visit", 0)
		expireAfter(t, sweeper, 2*day)
		e.ExpectRows("events WHERE erased", 0)

		setTypeRetention(e, "lab", 2*day)
		expireAfter(t, sweeper, 3*day)
		e.ExpectRows("events WHERE erased AND type = 'lab'", 601)
		e.ExpectRows("events WHERE NOT erased AND type = 'visit'", 1)
		e.ExpectRows("payload_checks", 0)
	})
}

func TestAPayloadOutlivesItsRetentionWhileADeliveryIsPending(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		webhook := e.NewWebhook()
		e.PublishEvents(eventWithRetention(webhook.OrgID, "short", testengine.Wanted, time.Hour))
		e.Publish(webhook.OrgID, testengine.Wanted, 1)
		errorPage := testengine.Noise(1, 2000)
		e.Fail(webhook, 1, errorPage)

		sweeper := newJanitor(e)
		expireAfter(t, sweeper, day)
		e.ExpectRows("events WHERE erased", 0)
		e.ExpectRows("deliveries WHERE status = 'pending'", 2)

		// The first delivery succeeds. The second gets the same error page, which is stored only once.
		e.Record(e.HeadReport(webhook, 200))
		e.Fail(webhook, 1, errorPage)
		expireAfter(t, sweeper, day+2*time.Hour)
		e.ExpectRows("events WHERE erased AND id = 'short'", 1)
		e.ExpectRows("deliveries WHERE status = 'succeeded'", 1)
		e.ExpectRows("deliveries WHERE status = 'pending'", 1)
		e.ExpectRows("attempts", 3)
		e.ExpectRows("attempts WHERE response_id IS NOT NULL", 1)
		e.ExpectRows("response_bodies", 1)
	})
}

func TestAnIdempotencyKeyOutlivesAShortRetention(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		orgID := e.NewWebhook().OrgID
		setRetention(e, orgID, time.Hour)
		publish := func() hook.Receipt {
			receipts, err := e.Committer.Publish(t.Context(), commit.Publication{
				Events: []hook.Event{eventWithRetention(orgID, "", "unwanted", time.Minute)},
				Claim:  &store.Claim{Digest: sha256.Sum256([]byte("key")), OrgID: orgID},
			})
			expect.NoError(t, err)
			return receipts[0]
		}
		first := publish()

		sweeper := newJanitor(e)
		expireAfter(t, sweeper, 2*time.Minute)
		expect.Equal(t, publish().ID, first.ID)
		e.ExpectRows("events WHERE erased", 1)

		expireAfter(t, sweeper, 2*time.Hour)
		expect.Equal(t, publish().ID, first.ID)
		e.ExpectRows("events", 0)
	})
}

func TestRejectedMessagesExpireByAnOrgsShorterRetention(t *testing.T) {
	testengine.Each(t, func(t *testing.T, e *testengine.Engine) {
		short := e.NewWebhook().OrgID
		usual := e.NewWebhook().OrgID
		setRetention(e, short, day)
		e.UpdateInstallation(func(tx *store.Tx) error {
			return tx.All().Messages().Reject([]*hook.RejectedMessage{{OrgID: short}, {OrgID: usual}})
		})

		expireAfter(t, newJanitor(e), time.Hour)
		e.ExpectRows("rejected_messages", 2)
		expireAfter(t, newJanitor(e), 2*day)
		e.ExpectRows("rejected_messages", 1)
		e.ExpectRows(fmt.Sprintf("rejected_messages WHERE org_id = %d", usual), 1)
	})
}
