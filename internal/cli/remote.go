package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// remote is embedded by the commands that call a server.
type remote struct {
	Server string `default:"http://127.0.0.1:8080" env:"ARAUTO_SERVER" placeholder:"URL" help:"The server (default: ${default})."`
	Key    string `required:"" env:"ARAUTO_KEY" help:"An API key."`
	Org    string `env:"ARAUTO_ORG" help:"With an operator key: the org to act in, as id:7, external:acme or acme."`
	JSON   bool   `help:"Print JSON: one object on each line."`
}

func (r *remote) client() *client.Client {
	server := r.Server
	if parsed, err := url.Parse(server); err == nil { // else the client says what is wrong
		hostname.SetASCII(parsed)
		server = parsed.String()
	}
	return client.New(server, strings.TrimSpace(r.Key)).WithOrg(r.Org).WithRetries(3)
}

// explainRemote words the server's errors in the terms of the command line.
func explainRemote(err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Field == "Arauto-Org" {
		refusal.Detail = strings.Replace(refusal.Detail, "Arauto-Org", "--org", 1)
	}
	return err
}

func printJSON[Item any](terminal *Terminal, item *Item) error {
	encoder := json.NewEncoder(terminal.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(item)
}

// layout says how to show one kind of thing to people.
type layout[Item any] []field[Item]

type field[Item any] struct {
	name string
	// listed fields are a list's columns. One item shows them all.
	listed bool
	value  func(*Item) string
}

// output is where a remote command's result goes, and in which form.
type output struct {
	*Terminal
	json bool
}

// one returns a function that prints the result of a call, so that the call can be its argument.
func (l layout[Item]) one(out *output) func(*Item, error) error {
	return func(item *Item, err error) error {
		if err != nil {
			return err
		}
		if out.json {
			return printJSON(out.Terminal, item)
		}
		table := newTable(out.Out)
		for _, field := range l {
			if value := field.value(item); value != "" {
				table.wideRow(field.name, value)
			}
		}
		return table.Flush()
	}
}

// list prints up to limit items, or all if limit is 0.
func (l layout[Item]) list(out *output, items iter.Seq2[*Item, error], limit int) error {
	cells := func(cell func(field[Item]) string) (row []string) {
		for _, field := range l {
			if field.listed {
				row = append(row, cell(field))
			}
		}
		return row
	}
	table, count := newTable(out.Out), 0
	if !out.json {
		table.row(cells(func(f field[Item]) string { return strings.ToUpper(f.name) })...)
	}
	for item, err := range items {
		if count++; err != nil {
			return err
		}
		if limit > 0 && count > limit {
			defer out.notef("There are more; --limit 0 lists them all.\n")
			break
		}
		if !out.json {
			table.row(cells(func(f field[Item]) string { return f.value(item) })...)
		} else if err := printJSON(out.Terminal, item); err != nil {
			return err
		}
	}
	return table.Flush()
}

// each is for a list that is in memory already.
func each[Item any](items []Item) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		for i := 0; i < len(items) && yield(&items[i], nil); {
			i++
		}
	}
}

// onlyIf returns text if a flag is set.
func onlyIf(flag bool, text string) string {
	if flag {
		return text
	}
	return ""
}

// gone reports a deletion.
func (o *output) gone(id string, err error) error {
	switch {
	case err != nil:
		return err
	case o.json:
		return printJSON(o.Terminal, &struct {
			Deleted string `json:"deleted"`
		}{id})
	}
	o.printf("%s is gone.\n", hook.Printable(id, hook.MaxNameBytes))
	return nil
}

// AfterApply hands the subcommands their client and their output.
func (r *remote) AfterApply(parsed *kong.Context, terminal *Terminal) error {
	parsed.Bind(r.client(), &output{Terminal: terminal, json: r.JSON})
	return nil
}

func number[Number int | int64](n Number) string { return strconv.FormatInt(int64(n), 10) }

// nonZero shows 0 as nothing.
func nonZero[Number int | float64](n Number) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// notes shows metadata on one line.
func notes(metadata map[string]string) string {
	pairs := slices.Sorted(maps.Keys(metadata))
	for i, name := range pairs {
		pairs[i] += "=" + metadata[name]
	}
	return strings.Join(pairs, ", ")
}
