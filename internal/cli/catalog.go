package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
)

type catalogCommand struct {
	remote `embed:""`

	Put    catalogPut    `cmd:"" help:"Add an event type, or change what the flags name of one."`
	List   catalogList   `cmd:"" help:"List the event types."`
	Get    catalogGet    `cmd:"" help:"Show an event type."`
	Delete catalogDelete `cmd:"" help:"Remove an event type. Events of it can still be published."`
	Export catalogExport `cmd:"" help:"Print the catalog as an OpenAPI 3.1 document."`
}

var catalogLayout = layout[client.EventType]{
	{"name", true, func(t *client.EventType) string { return t.Name }},
	{"enforced", true, func(t *client.EventType) string { return strconv.FormatBool(t.Enforce) }},
	{"description", true, func(t *client.EventType) string { return t.Description }},
	{"state", true, func(t *client.EventType) string {
		return cmp.Or(onlyIf(t.Archived, "archived"), onlyIf(t.Deprecated, "deprecated"))
	}},
	{"versions", false, func(t *client.EventType) string { return strings.Join(slices.Sorted(maps.Keys(t.Versions)), ", ") }},
	{"schema", false, func(t *client.EventType) string { return string(t.Schema) }},
	{"example", false, func(t *client.EventType) string { return string(t.Example) }},
}

type catalogGet struct {
	Type string `arg:"" help:"The type, such as order.paid."`
}

func (c *catalogGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return catalogLayout.one(out)(api.EventType(ctx, c.Type))
}

type catalogPut struct {
	catalogGet  `embed:""`
	Description *string `help:"When it happens."`
	Schema      *string `placeholder:"JSON" help:"A JSON Schema of its data, or @FILE; null for none."`
	Example     *string `placeholder:"JSON" help:"An example of its data, or @FILE; null for none."`
	Enforce     *bool   `negatable:"" help:"Refuse to publish an event that breaks the schema."`
	Archived    *bool   `negatable:"" help:"Leave it out of lists."`
	Deprecated  *bool   `negatable:"" help:"Mark it as on its way out."`
	Group       *string `help:"The group that it is shown in."`
	Versions    *string `placeholder:"JSON" help:"A schema and an example by API version, or @FILE. Null removes a version, or all."`
	Replace     bool    `help:"Remove whatever the entry has that no flag names."`
}

func (c *catalogPut) Run(ctx context.Context, api *client.Client, out *output) error {
	change, err := c.change(out)
	if err != nil {
		return err
	}
	if !c.Replace {
		changed, err := api.UpdateEventType(ctx, c.Type, change)
		refusal, isRefusal := errors.AsType[*client.Error](err)
		if !isRefusal || refusal.Status != http.StatusNotFound {
			return catalogLayout.one(out)(changed, err)
		}
	}
	return catalogLayout.one(out)(api.PutEventType(ctx, c.Type, wholeEntry(change)))
}

func (c *catalogPut) change(out *output) (change client.EventTypeChange, err error) {
	change = client.EventTypeChange{
		Description: c.Description, Enforce: c.Enforce, Archived: c.Archived, Deprecated: c.Deprecated, Group: c.Group,
	}
	readIfGiven := func(flag string, value *string) ([]byte, error) {
		if value == nil {
			return nil, nil
		}
		return out.readJSON(flag, *value)
	}
	if change.Schema, err = readIfGiven("--schema", c.Schema); err != nil {
		return change, err
	}
	if change.Example, err = readIfGiven("--example", c.Example); err != nil {
		return change, err
	}
	versions, err := readIfGiven("--versions", c.Versions)
	if err != nil || versions == nil {
		return change, err
	}
	change.Versions = new(map[string]*client.TypeVersion)
	if err := strictjson.Decode(versions, change.Versions); err != nil {
		return change, fmt.Errorf("--versions: %w", err)
	}
	return change, nil
}

// wholeEntry returns the entry that has only what a change names.
func wholeEntry(change client.EventTypeChange) client.EventTypeEntry {
	entry := client.EventTypeEntry{
		Description: orZero(change.Description),
		Schema:      change.Schema,
		Example:     change.Example,
		Enforce:     orZero(change.Enforce),
		Archived:    orZero(change.Archived),
		Deprecated:  orZero(change.Deprecated),
		Group:       orZero(change.Group),
		Versions:    map[string]client.TypeVersion{},
	}
	for name, version := range orZero(change.Versions) {
		if version != nil {
			entry.Versions[name] = *version
		}
	}
	return entry
}

type catalogList struct {
	All bool `help:"The archived ones too."`
}

func (c *catalogList) Run(ctx context.Context, api *client.Client, out *output) error {
	if c.All {
		return catalogLayout.list(out, api.AllEventTypes(ctx), 0)
	}
	return catalogLayout.list(out, api.EventTypes(ctx), 0)
}

type catalogDelete catalogGet

func (c *catalogDelete) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(c.Type, api.DeleteEventType(ctx, c.Type))
}

type catalogExport struct {
	APIVersion string `placeholder:"VERSION" help:"Use this version's schemas and examples."`
	Profile    string `help:"The wire format to describe; the server's default unless given."`
}

func (c *catalogExport) Run(ctx context.Context, api *client.Client, out *output) error {
	document, err := api.ExportCatalogVersion(ctx, c.Profile, c.APIVersion)
	if err != nil {
		return err
	}
	return printJSON(out.Terminal, &document)
}
