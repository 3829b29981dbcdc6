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
	t.row(headings...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(hook.Printable(cell, hook.MaxNameBytes), "-")
	}
	_, _ = fmt.Fprintln(t, strings.Join(cells, "\t")) // Flush reports the error
}
