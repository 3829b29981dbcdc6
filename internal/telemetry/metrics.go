// Package telemetry has the Prometheus metrics and the OpenTelemetry traces.
// No label holds an org, a webhook or a type, so the number of series is fixed.
package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Metrics are one node's.
type Metrics struct {
	sourcesUp                                          *prometheus.GaugeVec
	messages                                           *prometheus.CounterVec
	registry                                           *prometheus.Registry
	accepted, filterFailures, filtersTooCostly, stalls prometheus.Counter
	attempts, refusals, requests, jobItems             *prometheus.CounterVec
	attemptDuration, deliveryLatency, batchSize        prometheus.Histogram
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	// Each series is there from the start, so that a rate sees its first event.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	m.accepted = factory.NewCounter(prometheus.CounterOpts{Name: "arauto_events_accepted_total", Help: "Events stored."})
	m.filterFailures = factory.NewCounter(prometheus.CounterOpts{Name: "arauto_filter_failures_total", Help: "Times that a filter failed on an event, other than for a missing field."})
	m.filtersTooCostly = factory.NewCounter(prometheus.CounterOpts{Name: "arauto_filter_too_costly_total", Help: "Times that a filter failed by exceeding its limit."})
	m.jobItems = counter("arauto_job_items_total", "Deliveries and events that jobs have acted on.", "action", "cancel", "replay", "erase", "broadcast")
	m.stalls = factory.NewCounter(prometheus.CounterOpts{Name: "arauto_send_stalls_total", Help: "Requests not made for want of files, ports or memory on this node."})
	m.attempts = counter("arauto_attempts_total", "Attempts at deliveries.", "outcome", "success", "http_error", "timeout", "connection", "blocked", "token", "transform", "broker")
	m.refusals = counter("arauto_guard_refusals_total", "URLs and connections that the address guard refused.", "reason", "scheme", "loopback", "private", "link-local", "reserved")
	m.requests = counter("arauto_http_requests_total", "Requests served.", "code", "202", "500", "503")
	m.sourcesUp = factory.NewGaugeVec(prometheus.GaugeOpts{Name: "arauto_source_up", Help: "Whether this node's last reading of a source worked."}, []string{"source"})
	m.messages = factory.NewCounterVec(prometheus.CounterOpts{Name: "arauto_source_messages_total", Help: "Messages taken from sources."}, []string{"source", "result"})
	m.attemptDuration = factory.NewHistogram(prometheus.HistogramOpts{Name: "arauto_attempt_duration_seconds", Help: "How long an attempt took."})
	m.batchSize = factory.NewHistogram(prometheus.HistogramOpts{Name: "arauto_batch_events", Help: "Events in each batch sent.", Buckets: []float64{1, 10, 100, 1000}})
	m.deliveryLatency = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "arauto_delivery_latency_seconds", Help: "From accepting an event to a receiver taking it, retries included.",
		Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 5, 30, 120, 600, 3600, 86400},
	})
	return m
}

// Handler serves the metrics. Those that need no database are served even when it is down.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// CountRequests counts next's answers by status.
func (m *Metrics) CountRequests(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, next)
}

// Attempted counts an attempt at delivering an event.
func (m *Metrics) Attempted(attempt *hook.Attempt, event *hook.Event) {
	m.attempts.WithLabelValues(attempt.Outcome()).Inc()
	m.attemptDuration.Observe(attempt.Duration.Seconds())
	if attempt.Succeeded() && !attempt.Manual {
		m.deliveryLatency.Observe(max(0, time.Since(event.AcceptanceTime()).Seconds()))
	}
}

// BatchSent counts a request with a batch.
func (m *Metrics) BatchSent(events int) { m.batchSize.Observe(float64(events)) }

// FilterFailed counts a filter that gave no verdict on an event.
func (m *Metrics) FilterFailed() { m.filterFailures.Inc() }

// FilterTooCostly counts a filter that failed by exceeding its limit.
func (m *Metrics) FilterTooCostly() { m.filtersTooCostly.Inc() }

// JobDid counts what a step of a job acted on.
func (m *Metrics) JobDid(action hook.JobAction, count int64) {
	m.jobItems.WithLabelValues(string(action)).Add(float64(count))
}

// SendStalled counts a request that this node could not make.
func (m *Metrics) SendStalled() { m.stalls.Inc() }

// GuardRefused counts a refusal by the address guard.
func (m *Metrics) GuardRefused(reason string) { m.refusals.WithLabelValues(reason).Inc() }

// SourceDrained notes one reading of a source.
func (m *Metrics) SourceDrained(name string, isUp bool, published, rejected, postponed int) {
	m.sourcesUp.WithLabelValues(name).Set(map[bool]float64{true: 1}[isUp])
	m.messages.WithLabelValues(name, "published").Add(float64(published))
	m.messages.WithLabelValues(name, "rejected").Add(float64(rejected))
	m.messages.WithLabelValues(name, "postponed").Add(float64(postponed))
}

// Watch adds what the store knows, how many partitions this node holds, and whether it can send. It must be called before the store is shared.
func (m *Metrics) Watch(watched *engine.DB, partitions func() int, checkSending func() error) {
	watched.Listen(func(commit *store.Commit) { m.accepted.Add(float64(commit.Accepted)) })
	m.registry.MustRegister(
		healthCollector{watched},
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "arauto_sending_up", Help: "Whether this node can send."},
			func() float64 { return map[bool]float64{true: 1}[checkSending() == nil] }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "arauto_partitions_held", Help: "Partitions, of 64, that this node sends for."},
			func() float64 { return float64(partitions()) }))
	for name, pool := range watched.Limits.Measured() {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "arauto_pool_used_ratio", Help: "How much is in use of something that orgs share.", ConstLabels: prometheus.Labels{"pool": name},
		}, pool.Used))
	}
}

type healthCollector struct{ db *engine.DB }

// Describe says nothing, which lets the series come and go with the database.
func (healthCollector) Describe(chan<- *prometheus.Desc) {}

func (c healthCollector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	health, err := engine.Read(ctx, c.db, func(tx *store.Tx) (*hook.SystemHealth, error) { return tx.Installation().Health() })
	err = cmp.Or(err, c.db.Ping(ctx))
	if gauge("arauto_database_up", "Whether the database answered this scrape and commits writes.", map[bool]float64{true: 1}[err == nil], nil); err != nil {
		return
	}
	for _, status := range []hook.Status{hook.Enabled, hook.Paused, hook.Disabled} {
		labels := prometheus.Labels{"status": string(status)}
		gauge("arauto_webhooks", "Webhooks, in all orgs.", float64(health.Webhooks[status]), labels)
		gauge("arauto_deliveries_pending", "The backlog, by the status of its webhook.", float64(health.Pending[status]), labels)
	}
	age := func(since time.Time) float64 {
		if since.IsZero() {
			return 0
		}
		return time.Since(since).Seconds()
	}
	gauge("arauto_oldest_due_delivery_age_seconds", "How long the oldest head of a lane that is due has waited.", age(health.OldestDueAt), nil)
	gauge("arauto_oldest_postponed_message_age_seconds", "How long the oldest message from a source has waited for its org's filters.", age(health.OldestPostponedAt), nil)
	gauge("arauto_webhooks_failing", "Webhooks with a failure since their last success.", float64(health.Failing), nil)
	onAll := map[bool]int{true: 1}[health.HeldOrgs.All]
	for scope, count := range map[string]int{"all": onAll, "org": len(health.HeldOrgs.IDs)} {
		gauge("arauto_holds", "Holds in force: on all orgs, or on one.", float64(count), prometheus.Labels{"scope": scope})
	}
	gauge("arauto_jobs_running", "Jobs that have not ended.", float64(health.RunningJobs), nil)
	gauge("arauto_alert_notices_pending", "Alert mails and events that are not yet sent.", float64(health.Notices), nil)
}
