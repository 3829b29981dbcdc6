package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

// figure is one measurement, and what it is compared with, if anything.
type figure struct {
	Name     string  `json:"figure"`
	Value    float64 `json:"value"`
	Against  string  `json:"against,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
}

func (f figure) String() string {
	if f.Against == "" {
		return fmt.Sprintf("%s %s;", f.Name, short(f.Value))
	}
	return fmt.Sprintf("%s %s against %s;", f.Name, short(f.Value), short(f.Baseline))
}

// row is a figure's medians. Ratio is the median of each run's own, so that a slow minute moves both sides.
type row struct {
	Scenario string `json:"scenario"`
	Database string `json:"database"`
	figure
	Ratio float64 `json:"ratio,omitempty"`
}

func summarize(scenario, database string, runs [][]figure) (rows []row) {
	for i, first := range runs[0] {
		median := func(of func(figure) float64) float64 {
			values := make([]float64, len(runs))
			for run := range runs {
				values[run] = of(runs[run][i])
			}
			return quantile(values, 0.5)
		}
		summary := row{Scenario: scenario, Database: database, figure: first}
		summary.Value = median(func(f figure) float64 { return f.Value })
		if first.Against != "" {
			summary.Baseline = median(func(f figure) float64 { return f.Baseline })
			summary.Ratio = median(func(f figure) float64 { return f.Value / f.Baseline })
		}
		rows = append(rows, summary)
	}
	return rows
}

func quantile(values []float64, fraction float64) float64 {
	sorted, at := slices.Sorted(slices.Values(values)), fraction*float64(len(values)-1)
	below := int(at)
	return sorted[below] + (at-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}

func short(value float64) string {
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
			comparison = fmt.Sprintf("%s\t%s\t%.2f", r.Against, short(r.Baseline), r.Ratio)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Scenario, r.Database, r.Name, short(r.Value), comparison)
	}
	return table.Flush()
}
