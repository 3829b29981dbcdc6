package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/strictjson"
)

type catalogCommand struct {
	remote `embed:""`

	Put    catalogPut    `cmd:"" help:"Add or replace an event type."`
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
	Description string `help:"When it happens."`
	Schema      string `default:"null" placeholder:"JSON" help:"A JSON Schema of its data, or @FILE."`
	Example     string `default:"null" placeholder:"JSON" help:"An example of its data, or @FILE."`
	Enforce     bool   `help:"Refuse to publish an event that breaks the schema."`
	Archived    bool   `help:"Leave it out of lists."`
	Deprecated  bool   `help:"Mark it as on its way out."`
	Group       string `help:"The group that it is shown in."`
	Versions    string `default:"null" placeholder:"JSON" help:"A schema and an example by API version, or @FILE."`
}

func (c *catalogPut) Run(ctx context.Context, api *client.Client, out *output) (err error) {
	entry := client.EventTypeEntry{Description: c.Description, Enforce: c.Enforce, Archived: c.Archived, Deprecated: c.Deprecated, Group: c.Group}
	if entry.Schema, err = out.readJSON("--schema", c.Schema); err != nil {
		return err
	}
	if entry.Example, err = out.readJSON("--example", c.Example); err != nil {
		return err
	}
	versions, err := out.readJSON("--versions", c.Versions)
	if err != nil {
		return err
	}
	if err := strictjson.Decode(versions, &entry.Versions); err != nil {
		return fmt.Errorf("--versions: %w", err)
	}
	return catalogLayout.one(out)(api.PutEventType(ctx, c.Type, entry))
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
