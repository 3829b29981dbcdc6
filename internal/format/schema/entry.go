package schema

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Entry has the compiled schemas of one entry in the catalog.
type Entry struct {
	main *Schema
	// byVersion has only the API versions that have a schema of their own.
	byVersion map[string]*Schema
}

// CompileEntry compiles the schemas of an entry, which must have a main schema.
func CompileEntry(entry *hook.EventType) (*Entry, error) {
	main, err := Compile(entry.Schema)
	if err != nil {
		return nil, err
	}

	byVersion := map[string]*Schema{}
	for name, version := range entry.Versions {
		if version.Schema == nil {
			continue
		}
		compiled, err := Compile(version.Schema)
		if err != nil {
			return nil, err
		}
		byVersion[name] = compiled
	}
	return &Entry{main: main, byVersion: byVersion}, nil
}

// Check checks an event's data against the schema of its API version, or against the main schema if that
// version has none. It also checks the event's data for each other version that has a schema of its own.
func (e *Entry) Check(event *hook.Event, defaultVersion string) error {
	event = event.AsJSON()

	schema := e.byVersion[cmp.Or(event.APIVersion, defaultVersion)]
	if schema == nil {
		schema = e.main
	}
	if err := schema.Check("data", event.Data); err != nil {
		return err
	}

	for version, data := range event.Variants.All() {
		schema := e.byVersion[version]
		if schema == nil {
			continue
		}
		if err := schema.Check("data_by_version."+version, data); err != nil {
			return err
		}
	}
	return nil
}
