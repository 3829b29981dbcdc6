package console

import (
	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const catalogPageSize = 2 * pageSize

// catalogPage lists the event types.
type catalogPage struct {
	Types []*hook.EventType
}

func (catalogPage) templateName() string { return "catalog" }

func showCatalog(v *visit) error {
	entries, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{
		Search:          v.form.text("search"),
		PastName:        v.cursor(),
		IncludeArchived: v.can(auth.WriteCatalog),
		Limit:           catalogPageSize,
	})
	if err != nil {
		return err
	}

	setPager(v, entries, func(entry *hook.EventType) string { return entry.Name })
	return v.render(catalogPage{Types: entries.Items})
}

func exportCatalog(v *visit) error {
	export, err := v.Catalog.Export(v.ctx, v.caller, "", "")
	if err != nil {
		return err
	}

	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", `attachment; filename="openapi.json"`)
	rest.AbortOnError(v.ctx, v.Log, export.Write(v.ctx, v.w))
	return nil
}
