package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

// measurement is one measured value. If Against is set, it names the baseline with which the value is compared.
type measurement struct {
	Name     string  `json:"figure"`
	Value    float64 `json:"value"`
	Against  string  `json:"against,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
}

func (f measurement) String() string {
	if f.Against == "" {
		return fmt.Sprintf("%s %s;", f.Name, formatValue(f.Value))
	}
	return fmt.Sprintf("%s %s against %s;", f.Name, formatValue(f.Value), formatValue(f.Baseline))
}

// compare pairs each measurement with the baseline at the same index.
func compare(measured []measurement, against string, baselines []measurement) []measurement {
	compared := make([]measurement, len(measured))
	for i, f := range measured {
		compared[i] = measurement{Name: f.Name, Value: f.Value, Against: against, Baseline: baselines[i].Value}
	}
	return compared
}

// row is a measurement's medians over all runs.
type row struct {
	Scenario string `json:"scenario"`
	Database string `json:"database"`
	measurement
	// Ratio is the median of the per-run ratios. That reduces noise, because a slow period of the machine affects both
	// the value and the baseline of one run.
	Ratio float64 `json:"ratio,omitempty"`
}

func summarize(scenario, database string, runs [][]measurement) []row {
	var rows []row
	for i, first := range runs[0] {
		var values, baselines, ratios []float64
		for _, run := range runs {
			f := run[i]
			values = append(values, f.Value)
			baselines = append(baselines, f.Baseline)
			if f.Baseline != 0 {
				ratios = append(ratios, f.Value/f.Baseline)
			}
		}

		summary := row{Scenario: scenario, Database: database, measurement: first}
		summary.Value = median(values)
		summary.Baseline = median(baselines)
		if len(ratios) > 0 {
			summary.Ratio = median(ratios)
		}
		rows = append(rows, summary)
	}
	return rows
}

func median(values []float64) float64 {
	return quantile(values, 0.5)
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, fraction float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	position := fraction * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

func formatValue(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func report(rows []row, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(rows)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "SCENARIO\tDATABASE\tFIGURE\tVALUE\tAGAINST\tBASELINE\tRATIO")
	for _, r := range rows {
		comparison := "\t\t"
		if r.Against != "" {
			comparison = fmt.Sprintf("%s\t%s\t%.2f", r.Against, formatValue(r.Baseline), r.Ratio)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Scenario, r.Database, r.Name, formatValue(r.Value), comparison)
	}
	return table.Flush()
}
