package console

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// chart is the attempts of a day or a month, laid out in a box of 100 by 100.
type chart struct {
	Range   string
	Total   hook.Tally
	Columns []column
	// Peak is the most attempts in a column, and Slowest the highest mean duration.
	Peak    int64
	Slowest time.Duration
}

type column struct {
	hook.Tally
	// The Ys are the tops of the bars. Failures stand on successes.
	X, Width, SuccessY, FailureY, MeanY float64
}

// Height is that of a bar from one y down to another.
func (column) Height(from, to float64) float64 { return to - from }

// Attempts is how many there were in all.
func (c *chart) Attempts() int64 { return c.Total.Successes + c.Total.Failures }

// SuccessRate is from 0 to 1.
func (c *chart) SuccessRate() float64 {
	return float64(c.Total.Successes) / float64(max(1, c.Attempts()))
}

// Mean is the mean duration of an attempt.
func (c *chart) Mean() time.Duration { return c.Total.Mean() }

func (v *visit) chart(webhook *hook.Webhook) (*chart, error) {
	drawn, span, count := &chart{Range: "day"}, time.Hour, 24
	if v.form.Get("range") == "month" {
		drawn.Range, span, count = "month", 24*time.Hour, 30
	}
	tallies, err := v.Insight.Traffic(v.ctx, v.caller, webhook, span, count)
	for _, tally := range tallies {
		drawn.Total.Add(tally)
		drawn.Peak, drawn.Slowest = max(drawn.Peak, tally.Successes+tally.Failures), max(drawn.Slowest, tally.Mean())
	}
	top := func(value, most int64) float64 { return 100 - 100*float64(value)/float64(max(1, most)) }
	pitch := 100 / float64(count)
	for i, tally := range tallies {
		drawn.Columns = append(drawn.Columns, column{
			Tally: tally, X: pitch * (float64(i) + 0.15), Width: pitch * 0.7,
			SuccessY: top(tally.Successes, drawn.Peak), FailureY: top(tally.Successes+tally.Failures, drawn.Peak), MeanY: top(int64(tally.Mean()), int64(drawn.Slowest)),
		})
	}
	return drawn, err
}
