package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// table lines cells up, and keeps what users wrote from steering the terminal.
type table struct{ *tabwriter.Writer }

func newTable(out io.Writer, headings ...string) table {
	t := table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t table) row(cells ...string) { t.write(hook.MaxNameBytes, cells) }

// wideRow is for a value that stands alone on its line.
func (t table) wideRow(cells ...string) { t.write(hook.MaxDescriptionBytes, cells) }

func (t table) write(maxCellBytes int, cells []string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(hook.Printable(cell, maxCellBytes), "-")
	}
	_, _ = fmt.Fprintln(t, strings.Join(cells, "\t")) // Flush reports the error
}
