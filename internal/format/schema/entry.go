package schema

import (
	"cmp"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Entry is the schemas of one entry of the catalog.
type Entry struct {
	own       *Schema
	byVersion map[string]*Schema
}

// CompileEntry needs an entry that has a schema of its own.
func CompileEntry(entry *hook.EventType) (_ *Entry, err error) {
	compiled := &Entry{byVersion: map[string]*Schema{}}
	compiled.own, err = Compile(entry.Schema)
	for name, version := range entry.Versions {
		if version.Schema != nil && err == nil {
			compiled.byVersion[name], err = Compile(version.Schema)
		}
	}
	return compiled, err
}

// Check holds an event's data against the schema of its API version, or else the entry's own, and each variant against its version's, if that has one.
func (e *Entry) Check(event *hook.Event, defaultVersion string) error {
	event = event.AsJSON()
	err := cmp.Or(e.byVersion[cmp.Or(event.APIVersion, defaultVersion)], e.own).Check("data", event.Data)
	for version, data := range event.Variants.All() {
		if own := e.byVersion[version]; own != nil && err == nil {
			err = own.Check("data_by_version."+version, data)
		}
	}
	return err
}
