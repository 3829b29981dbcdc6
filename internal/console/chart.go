package console

import (
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// chartSize is the width and the height of a chart's SVG view box. The y axis points down.
	chartSize = 100
	// barWidth and barMargin are fractions of a column's width. A bar has a margin on each side.
	barWidth  = 0.7
	barMargin = 0.15
)

// chartRange is a length of time that a chart can show.
type chartRange struct {
	name       string
	columnSpan time.Duration
	columns    int
}

var (
	dayRange   = chartRange{name: "day", columnSpan: time.Hour, columns: 24}
	monthRange = chartRange{name: "month", columnSpan: 24 * time.Hour, columns: 30}
)

// chart is the data of parts/chart.html: the attempts of a day or a month.
type chart struct {
	Range   string
	Total   hook.Tally
	Columns []chartColumn
	// PeakAttempts is the most attempts in one column, and PeakLatency is the highest mean duration in one column.
	PeakAttempts int64
	PeakLatency  time.Duration
}

// chartColumn is the attempts of one hour or one day.
type chartColumn struct {
	hook.Tally
	X, Width float64
	// FailureBar stands on SuccessBar. LatencyBar is drawn in a second figure.
	SuccessBar, FailureBar, LatencyBar bar
}

// bar is the vertical extent of a rectangle.
type bar struct{ Y, Height float64 }

// newBar returns the bar from one value up to another, on a scale whose top is peak.
func newBar(from, to, peak int64) bar {
	y := func(value int64) float64 { return chartSize - chartSize*float64(value)/float64(max(1, peak)) }
	return bar{Y: y(to), Height: y(from) - y(to)}
}

// Attempts returns the number of all attempts.
func (c *chart) Attempts() int64 {
	return c.Total.Successes + c.Total.Failures
}

// SuccessRate returns a fraction from 0 to 1.
func (c *chart) SuccessRate() float64 {
	return float64(c.Total.Successes) / float64(max(1, c.Attempts()))
}

// MeanLatency returns the mean duration of an attempt.
func (c *chart) MeanLatency() time.Duration {
	return c.Total.Mean()
}

// loadChart returns the chart of one webhook. If webhook is nil, the chart covers the visit's org, or all orgs.
func (v *visit) loadChart(webhook *hook.Webhook) (*chart, error) {
	chosen := dayRange
	if v.form.Get("range") == monthRange.name {
		chosen = monthRange
	}
	tallies, err := v.Insight.Traffic(v.ctx, v.caller, webhook, chosen.columnSpan, chosen.columns)
	if err != nil {
		return nil, fmt.Errorf("load the chart: %w", err)
	}
	return newChart(chosen, tallies), nil
}

func newChart(chosen chartRange, tallies []hook.Tally) *chart {
	c := &chart{Range: chosen.name}
	for _, tally := range tallies {
		c.Total.Add(tally)
		c.PeakAttempts = max(c.PeakAttempts, tally.Successes+tally.Failures)
		c.PeakLatency = max(c.PeakLatency, tally.Mean())
	}

	columnWidth := chartSize / float64(chosen.columns)
	for i, tally := range tallies {
		c.Columns = append(c.Columns, chartColumn{
			Tally:      tally,
			X:          columnWidth * (float64(i) + barMargin),
			Width:      columnWidth * barWidth,
			SuccessBar: newBar(0, tally.Successes, c.PeakAttempts),
			FailureBar: newBar(tally.Successes, tally.Successes+tally.Failures, c.PeakAttempts),
			LatencyBar: newBar(0, int64(tally.Mean()), int64(c.PeakLatency)),
		})
	}
	return c
}
