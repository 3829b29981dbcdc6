package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func (m *Metrics) registerExports(factory promauto.Factory) {
	m.exports = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "arauto_exports_total",
		Help: "Exports of an org that have ended.",
	}, []string{"result"})
	startAtZero(m.exports, "complete", "incomplete")
}

// ExportEnded counts an export of an org.
func (m *Metrics) ExportEnded(isComplete bool) {
	result := "incomplete"
	if isComplete {
		result = "complete"
	}
	m.exports.WithLabelValues(result).Inc()
}
