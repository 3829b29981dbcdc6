package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

func showCatalog(v *visit) error {
	found, err := v.Catalog.List(v.ctx, v.caller, store.CatalogQuery{PastName: v.form.Get("after"), Limit: 4 * pageSize})
	if err != nil {
		return err
	}
	return v.render("catalog", struct {
		Types []*hook.EventType
		Next  string
	}{found.Items, next(v, found, func(t *hook.EventType) string { return t.Name })})
}

func showEventTypeForm(v *visit) error {
	if err := v.caller.Key.Authorize(hook.Operate); err != nil {
		return err
	}
	name := v.request.URL.Query().Get("type")
	if name != "" && v.request.Method != http.MethodPost {
		entry, err := v.Catalog.Get(v.ctx, v.caller, name)
		if err != nil {
			return err
		}
		v.form.Values = url.Values{"name": {name}, "description": {entry.Description}, "schema": {pretty(entry.Schema)}, "example": {pretty(entry.Example)}}
		if entry.Enforce {
			v.form.Set("enforce", "on")
		}
	}
	return v.render("catalog-form", name)
}

func saveEventType(v *visit) (err error) {
	entry := &hook.EventType{Name: strings.TrimSpace(v.form.Get("name")), Description: strings.TrimSpace(v.form.Get("description")), Enforce: v.form.Has("enforce")}
	for name, value := range map[string]*[]byte{"schema": &entry.Schema, "example": &entry.Example} {
		if *value = bytes.TrimSpace([]byte(v.form.Get(name))); len(*value) > 0 && (!json.Valid(*value) || !utf8.Valid(*value)) {
			err = hook.Invalid(name, "is not valid JSON")
		}
	}
	if err == nil && v.request.URL.Query().Get("type") == "" {
		_, err = v.Catalog.Add(v.ctx, v.caller, entry)
	} else if err == nil {
		_, _, err = v.Catalog.Edit(v.ctx, v.caller, entry.Name, func(stored *hook.EventType) (*hook.EventType, error) {
			kept := cmp.Or(stored, entry) // with what the form does not show
			kept.Description, kept.Schema, kept.Example, kept.Enforce = entry.Description, entry.Schema, entry.Example, entry.Enforce
			return kept, nil
		})
	}
	if err != nil {
		return v.refuse(err, showEventTypeForm)
	}
	return v.done(nil, "/console/catalog", "saved")
}

func deleteEventType(v *visit) error {
	return v.done(v.Catalog.Delete(v.ctx, v.caller, v.request.URL.Query().Get("type")), "/console/catalog", "deleted")
}

func exportCatalog(v *visit) error {
	document, err := v.Catalog.Export(v.ctx, v.caller, "", "")
	if err == nil {
		v.w.Header().Set("Content-Type", "application/json")
		_, _ = v.w.Write(document) // fails only when the visitor has gone
	}
	return err
}
