package e2e

import (
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// probedWebhook is the webhook of the soak whose receiver has outages.
const probedWebhook = "/a/strict"

// haveOutage fails one receiver until deliveries are exhausted and its webhook is paused. It then makes the probe due,
// and returns without waiting for it, so that a kill may fall in the probe or in the resume. The load's usual checks
// show that the exhausted deliveries arrive, in order.
func (l *load) haveOutage(arauto *node, database testdb.Database) {
	l.t.Helper()
	org := arauto.With("Arauto-Org", "a")
	path := l.paths[probedWebhook]
	org.Await(path, "status", "enabled")
	org.Call(http.StatusOK, "PATCH "+path, `{"auto_resume":true,"retry_schedule":["10ms","10ms"]}`)

	// An attempt that began before the change has the old schedule, and would wait a minute if it failed.
	// The webhook is strict, so no such attempt is left once another event has arrived.
	before := l.lastSequence(probedWebhook)
	testbed.Eventually(l.t, "another event has arrived", func() bool { return l.lastSequence(probedWebhook) > before })

	l.hasOutage.Store(true)
	org.Await(path, "status_reason", "consecutive_failures")
	l.hasOutage.Store(false)

	// This skips the minute before the first probe.
	database.Exec(l.t, "UPDATE queues SET probe_at = 1, due_at = 1, revision = revision + 1 WHERE probe_at > 0")
}

// lastSequence returns the highest sequence that a strict webhook has received.
func (l *load) lastSequence(webhook string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lanes[webhook]
}
