package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// healthy has ten days of events at 1 GiB a day, and so needs 20 GiB more.
func healthy() *facts {
	now, settings := time.Now(), server.DefaultSettings()
	settings.PublicURL, settings.TrustedProxies, settings.AlertsOrg = "https://hooks.example.com", []string{"10.0.0.0/8"}, "1"
	return &facts{
		Survey:   &server.Survey{OpenFiles: 65536, Database: &server.DatabaseSurvey{UsedBytes: 10 << 30, Oldest: now.Add(-240 * time.Hour), Newest: now, LastDayShare: 0.1, HasOrg: true}},
		settings: settings, nodes: 1, disk: &disk{freeBytes: 21 << 30, syncTime: time.Millisecond}, isClockSynced: new(true), now: now,
	}
}

func onPostgres(change func(*server.PostgresSurvey)) func(*facts) {
	return func(e *facts) {
		e.disk, e.nodes = nil, 3
		e.Database.Postgres = &server.PostgresSurvey{Version: 15, Encoding: "UTF8", StandbyNames: "*", Fsync: true, FullPageWrites: true, Autovacuum: true, Connections: 54}
		change(e.Database.Postgres)
	}
}

func TestEachFaultIsNamedWithARemedy(t *testing.T) {
	for want, spoil := range map[string]func(*facts){
		"": func(*facts) {},
		"problem: 15.0 GiB is free. At the last day's rate, about 1.0 GiB a day, the events take about 30.0 GiB. The disk could be full in 15.0 days": func(e *facts) { e.disk.freeBytes = 15 << 30 },
		"problem: 21.0 GiB is free. At the last day's rate, about 120.0 GiB":                                                                          func(e *facts) { e.Database.Oldest, e.Database.LastDayShare = e.now.Add(-2*time.Hour), 1 },
		"problem: Only 1.0 MiB":                  func(e *facts) { e.disk.freeBytes = 1 << 20 },
		"problem: ./arauto-data is in memory":    func(e *facts) { e.disk.kind = inMemory },
		"problem: ./arauto-data is on a network": func(e *facts) { e.disk.kind = overNetwork },
		"problem: SQLite serves one":             func(e *facts) { e.nodes = 2 },
		"warning: An fsync in the data directory takes 20ms, so a strict webhook gets at most 50 ": func(e *facts) { e.disk.syncTime = 20 * time.Millisecond },
		"warning: The kernel":        func(e *facts) { e.isClockSynced = new(false) },
		"warning: The newest event":  func(e *facts) { e.Database.Newest = e.now.Add(time.Hour) },
		"warning: The limit is 1024": func(e *facts) { e.OpenFiles = 1024 },
		"problem: It expired":        func(e *facts) { e.Certificate = &x509.Certificate{NotAfter: e.now.Add(-time.Hour)} },
		"warning: It is not for hooks.": func(e *facts) {
			e.Certificate = &x509.Certificate{NotAfter: e.now.AddDate(1, 0, 0), DNSNames: []string{"example.com"}}
		},
		"warning: Every caller":               func(e *facts) { e.settings.TrustedProxies = []string{"0.0.0.0/0"} },
		"warning: Portal links lead to http:": func(e *facts) { e.settings.PublicURL = "http://hooks.example.com" },
		"warning: There is no org":            func(e *facts) { e.Database.HasOrg = false },
		"warning: It serves plain":            func(e *facts) { e.settings.Listen, e.settings.PublicURL = ":8080", "" },
		"warning: Behind a proxy":             func(e *facts) { e.settings.TrustedProxies = nil },
		"warning: Every org's":                func(e *facts) { e.settings.AllowNetworks = []string{"10.0.0.0/8"} },
		"warning: No customer":                func(e *facts) { e.settings.AlertsOrg = "" },
		"problem: Its encoding":               onPostgres(func(p *server.PostgresSurvey) { p.Encoding = "LATIN1" }),
		"problem: Autovacuum":                 onPostgres(func(p *server.PostgresSurvey) { p.Autovacuum = false }),
		"warning: PostgreSQL waits":           onPostgres(func(p *server.PostgresSurvey) { p.StandbyNames = "" }),
		"warning: synchronous_commit":         onPostgres(func(p *server.PostgresSurvey) { p.SynchronousCommit = "local" }),
		"warning: Arauto may have 53":         onPostgres(func(p *server.PostgresSurvey) { p.Connections = 53 }),
		"problem: Arauto may have 5,":         onPostgres(func(p *server.PostgresSurvey) { p.Connections = 5 }),
		"problem: They do not finish":         onPostgres(func(p *server.PostgresSurvey) { p.CommitError = context.DeadlineExceeded }),
		"warning: It is at least 1m0s":        onPostgres(func(p *server.PostgresSurvey) { p.ClockLead = -time.Minute }),
	} {
		e, faults := healthy(), []string{}
		spoil(e)
		for _, finding := range e.findings() {
			if finding.Severity == Warning || finding.Severity == Problem {
				faults = append(faults, fmt.Sprint(finding.Severity, ": ", finding.Detail))
				expect.Equal(t, finding.Remedy != "", true)
			}
		}
		if len(faults) != min(1, len(want)) || !strings.HasPrefix(strings.Join(faults, ""), want) {
			t.Errorf("got %q, want %q", faults, want)
		}
	}
}
