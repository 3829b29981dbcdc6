package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// table aligns its cells in columns. It escapes control characters, so that text which a user wrote cannot control
// the terminal.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer, headings ...string) table {
	const columnGap = 2
	t := table{Writer: tabwriter.NewWriter(out, 0, 0, columnGap, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

// row adds a row, and shortens long cells.
func (t table) row(cells ...string) { t.write(hook.MaxNameBytes, cells) }

// wideRow is like row but allows longer cells. It is for a value that has its line to itself.
func (t table) wideRow(cells ...string) { t.write(hook.MaxDescriptionBytes, cells) }

func (t table) write(maxCellBytes int, cells []string) {
	printable := make([]string, len(cells))
	for i, cell := range cells {
		printable[i] = hook.Printable(cell, maxCellBytes)
		if printable[i] == "" {
			printable[i] = "-"
		}
	}
	_, _ = fmt.Fprintln(t, strings.Join(printable, "\t")) // Flush reports the error.
}
