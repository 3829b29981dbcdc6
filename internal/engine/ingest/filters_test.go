package ingest

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/commit"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// withFilters returns an ingester, and an event for each of some orgs that have one webhook with a filter.
func withFilters(t *testing.T, logs *bytes.Buffer, filters ...string) (*Ingester, []hook.Event) {
	key, err := seal.ParseKey(seal.NewKeyText())
	expect.NoError(t, err)
	opened, err := store.Open(t.Context(), store.Options{Path: filepath.Join(t.TempDir(), "db"), MasterKey: key})
	expect.NoError(t, err)
	database := engine.NewDB(opened, limit.Machine{})
	committer := commit.Start(database)
	t.Cleanup(func() {
		committer.Stop()
		expect.NoError(t, opened.Close())
	})

	events := make([]hook.Event, len(filters))
	expect.NoError(t, database.UpdateInstallation(t.Context(), func(tx *store.Tx) error {
		for i, filter := range filters {
			org := new(hook.Org)
			expect.NoError(t, tx.Orgs().Create(org))
			webhook := &hook.Webhook{ID: "whk_1", Patterns: hook.Patterns{"*"}, Filter: filter}
			webhook.Queue.Status = hook.Enabled
			expect.NoError(t, tx.For(org.ID).Webhooks().Create(webhook))
			events[i] = hook.Event{OrgID: org.ID, Type: "a", Data: []byte(`{"n":7,"name":"private"}`)}
		}
		return nil
	}))

	log := slog.New(slog.NewTextHandler(logs, nil))
	return New(Options{DB: database, Committer: committer, Log: log, Metrics: telemetry.NewMetrics()}), events
}

func scrape(t *testing.T, in *Ingester) string {
	metrics := httptest.NewRecorder()
	in.Metrics.Handler().ServeHTTP(metrics, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", http.NoBody))
	return metrics.Body.String()
}

func TestTheFiltersOfThousandsOfOrgsStayKnown(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 5,000 orgs")
	}
	filters := make([]string, 5000)
	for i := range filters {
		filters[i] = fmt.Sprint("data.n == ", i%100)
	}
	in, events := withFilters(t, new(bytes.Buffer), filters...)
	owed := 0
	in.DB.Listen(func(committed *store.Commit) { owed += len(committed.Queues) })
	var known [2]map[int64]*orgFilters
	for round := range known {
		for from := 0; from < len(events); from += 500 {
			_, err := in.Publish(t.Context(), Request{Events: events[from : from+500], Batch: true})
			expect.NoError(t, err)
		}
		known[round] = map[int64]*orgFilters{}
		for _, orgID := range in.filters.byOrg.Keys() {
			known[round][orgID], _ = in.filters.byOrg.Peek(orgID)
		}
	}
	expect.Equal(t, []int{owed, len(known[0])}, []int{2 * 50, len(filters)})
	for orgID, first := range known[0] {
		expect.Equal(t, known[1][orgID] == first, true)
	}
}

func TestAFilterThatFailsIsLoggedAndCountedUnlessAFieldIsMissing(t *testing.T) {
	var logs bytes.Buffer
	in, events := withFilters(t, &logs, "data.absent == 1", "int(data.name) == 1")
	for range 3 {
		_, err := in.Publish(t.Context(), Request{Events: events, Batch: true})
		expect.NoError(t, err)
	}
	expect.Contains(t, scrape(t, in), "arauto_filter_failures_total 3\n")
	expect.Equal(t, strings.Count(logs.String(), "a filter failed"), 1)
	expect.Contains(t, logs.String(), "org=2 webhook=whk_1", "type conversion error")
	expect.Lacks(t, logs.String(), "private")
}

func TestAStoredFilterPastALimitIsCompiledOnceAndSendsNothing(t *testing.T) {
	match := "type.matches(r'[" + strings.Repeat(`\pL`, 60) + "]{2}')"
	tooHeavy := match + " || " + match
	in, events := withFilters(t, new(bytes.Buffer), tooHeavy)
	owed := 0
	in.DB.Listen(func(committed *store.Commit) { owed += len(committed.Queues) })
	var kept [2]compilation
	for round := range kept {
		_, err := in.Publish(t.Context(), Request{Events: events, Batch: true})
		expect.NoError(t, err)
		kept[round], _ = in.filters.compiled.Peek(tooHeavy)
	}
	expect.Equal(t, owed, 0)
	expect.Equal(t, kept[0].err != nil && kept[0] == kept[1], true)
	alerts, err := engine.Read(t.Context(), in.DB, func(tx *store.Tx) (hook.Page[hook.Alert], error) {
		return tx.All().Alerts().List(0, 10)
	})
	expect.NoError(t, err)
	expect.Equal(t, len(alerts.Items), 1)
	expect.Equal(t, alerts.Items[0].FailedEvents, 2)
	expect.Contains(t, alerts.Items[0].LastError, "no longer valid: at line 1", "too complex together")
}

func TestAnOrgThatIsPastItsTimeBudgetHasItsLaterEventsLeftOut(t *testing.T) {
	in, events := withFilters(t, new(bytes.Buffer), "data.n == 7", "")
	filtered, plain := events[0], events[1]
	budget := new(TimeBudget)
	budget.spend(filtered.OrgID, time.Second)
	receipts, err := in.Publish(t.Context(), Request{Events: []hook.Event{filtered, plain, filtered, filtered, plain}, TimeBudget: budget})
	expect.NoError(t, err)
	var stored []bool
	for _, receipt := range receipts {
		stored = append(stored, receipt.ID != "")
	}
	expect.Equal(t, stored, []bool{true, true, false, false, true})
}

func TestAFilterAlertSaysWhenTheFirstEventFailed(t *testing.T) {
	in, events := withFilters(t, new(bytes.Buffer), "int(data.name) == 1")
	for range 3 {
		_, err := in.Publish(t.Context(), Request{Events: events})
		expect.NoError(t, err)
	}

	expect.NoError(t, in.DB.View(t.Context(), func(tx *store.Tx) error {
		org := tx.For(events[0].OrgID)
		feed, err := org.Events().Feed(store.FeedQuery{Limit: 1})
		expect.NoError(t, err)
		alerts, err := org.Alerts().List(0, 10)
		expect.NoError(t, err)
		expect.Equal(t, alerts.Items[0].FirstFailedAt, feed.Items[0].AcceptedAt)
		return nil
	}))
}
