package console

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

func showCatalog(v *visit) error {
	found, err := v.Catalog.List(v.ctx, v.caller, hook.CatalogQuery{Search: v.form.text("search"), PastName: v.cursor(), IncludeArchived: v.can(auth.Operate), Limit: 2 * pageSize})
	if err != nil {
		return err
	}
	turnPage(v, found, func(t *hook.EventType) string { return t.Name })
	return v.render("catalog", found.Items)
}

// editedType is the entry that the editor has open, if any, and whether it is at one of that entry's versions.
type editedType struct {
	Name, Version string
	IsVersion     bool
}

func (v *visit) editedType() editedType {
	query := v.request.URL.Query()
	return editedType{query.Get("type"), query.Get("of"), query.Has("of")}
}

func boxesOf(entry *hook.EventType) map[string]*bool {
	return map[string]*bool{"enforce": &entry.Enforce, "deprecated": &entry.Deprecated, "archived": &entry.Archived}
}

func revisionOf(entry *hook.EventType) string { return fmt.Sprint(entry.UpdatedAt.UnixMicro()) }

func showEventTypeForm(v *visit) error {
	if err := v.caller.Require(auth.Operate); err != nil {
		return err
	}
	edited := v.editedType()
	if edited.Name != "" && !v.isPost() {
		entry, err := v.Catalog.Get(v.ctx, v.caller, edited.Name)
		if err != nil {
			return err
		}
		if edited.IsVersion {
			entry.Schema, entry.Example = entry.Versions[edited.Version].Schema, entry.Versions[edited.Version].Example
		}
		v.fill(map[string]string{"description": entry.Description, "schema": pretty(entry.Schema), "example": pretty(entry.Example), "version": revisionOf(entry)})
		for name, box := range boxesOf(entry) {
			if *box {
				v.form.Set(name, "on")
			}
		}
	}
	return v.render("catalog-form", edited)
}

func saveEventType(v *visit) error {
	edited := v.editedType()
	schema, schemaErr := v.json("schema")
	example, err := v.json("example")
	// What the form does not show is kept.
	edit := func(entry *hook.EventType) (*hook.EventType, error) {
		schema, example := bytes.Clone(schema), bytes.Clone(example) // this runs twice, and they are compacted in place
		switch version := cmp.Or(edited.Version, v.form.text("version_name")); {
		case entry == nil, v.form.Has("version") && v.form.Get("version") != revisionOf(entry):
			return nil, hook.Errorf(hook.CodeStale, "the entry has changed since it was read")
		case !edited.IsVersion:
			entry.Description, entry.Schema, entry.Example = v.form.edited("description", entry.Description), schema, example
			for name, box := range boxesOf(entry) {
				*box = v.form.Has(name)
			}
		case edited.Version == "" && (version == "" || schema == nil && example == nil):
			return nil, v.malformed("version_name", "empty_version")
		default:
			versions := map[string]hook.TypeVersion{}
			maps.Copy(versions, entry.Versions)
			if _, exists := versions[version]; exists && edited.Version == "" {
				return nil, hook.Errorf(hook.CodeAlreadyExists, "is in the catalog already").WithField("version_name")
			}
			if entry.Versions, versions[version] = versions, (hook.TypeVersion{Schema: schema, Example: example}); schema == nil && example == nil {
				delete(versions, version)
			}
		}
		return entry, nil
	}
	if err = cmp.Or(schemaErr, err); err == nil && edited.Name == "" {
		err = addEventType(v, schema, example)
	} else if err == nil {
		_, _, err = v.Catalog.Edit(v.ctx, v.caller, edited.Name, edit)
	}
	if err != nil {
		return v.refuse(err, showEventTypeForm)
	}
	return v.done(nil, v.root+"/catalog", "saved")
}

// addEventType sets the fields that were filled in. The form did not show what an archived entry of that name has, so the rest stays.
func addEventType(v *visit, schema, example []byte) error {
	_, err := v.Catalog.Add(v.ctx, v.caller, v.form.text("name"), func(entry *hook.EventType) (*hook.EventType, error) {
		if description := v.form.text("description"); description != "" {
			entry.Description = description
		}
		// This runs twice, and the JSON is compacted in place.
		if schema != nil {
			entry.Schema = bytes.Clone(schema)
		}
		if example != nil {
			entry.Example = bytes.Clone(example)
		}
		if v.form.Has("enforce") {
			entry.Enforce = true
		}
		return entry, nil
	})
	return err
}

func deleteEventType(v *visit) error {
	return v.done(v.Catalog.Delete(v.ctx, v.caller, v.editedType().Name), v.root+"/catalog", "deleted")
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
