package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var eventTypes = newTable("event_types", func(t *hook.EventType) []column {
	return []column{
		{key, "name", &t.Name},
		{mutable, "description", &t.Description},
		{mutable, "json_schema", &t.Schema},
		{mutable, "example", &t.Example},
		{mutable, "enforce", &t.Enforce},
		{mutable, "updated_at", asTime(&t.UpdatedAt)},
		{mutable, "created_at", asTime(&t.CreatedAt)},
		{mutable, "archived", &t.Archived},
		{mutable, "deprecated", &t.Deprecated},
		{mutable, "group_name", &t.Group},
		{mutable, "versions", asJSONMap(&t.Versions)},
	}
})

// EventType returns an entry of the catalog.
func (tx *Tx) EventType(name string) (*hook.EventType, error) {
	return eventTypes.get(tx, "event type", "WHERE name = $1", name)
}

// EventTypes lists the catalog.
func (tx *Tx) EventTypes(query hook.CatalogQuery) (hook.Page[hook.EventType], error) {
	past, order := "name > $1", "name"
	if query.Descending {
		past, order, query.PastName = "name < $1", "name DESC", cmp.Or(query.PastName, "~")
	}
	clauses := "WHERE " + past + " AND ($3 OR NOT archived) ORDER BY " + order + " LIMIT $2"
	if query.Search != "" {
		return tx.searchEventTypes(clauses, query)
	}
	return tx.readEventTypes(clauses, []args{{query.PastName, query.Limit + 1, query.IncludeArchived}}, query.Limit)
}

// readEventTypes makes a page of the entries that clauses select. The page ends early
// once it has [hook.MaxPageBytes], since an entry may have half a mebibyte of schemas.
func (tx *Tx) readEventTypes(clauses string, inputs []args, limit int) (page hook.Page[hook.EventType], _ error) {
	size := 0
	err := tx.queryEach(eventTypes.selectSQL+clauses, inputs, func(rows cursor) error {
		if len(page.Items) == limit || size >= hook.MaxPageBytes {
			page.HasMore = true
			return nil
		}
		entry := new(hook.EventType)
		err := rows.Scan(eventTypes.fields(entry)...)
		page.Items = append(page.Items, entry)
		size += entry.Size()
		return err
	})
	return page, err
}

// searchEventTypes compares in Go, because the two databases differ on letter case, and SQLite knows nothing of accents.
func (tx *Tx) searchEventTypes(clauses string, query hook.CatalogQuery) (hook.Page[hook.EventType], error) {
	var names []string
	wanted := hook.Fold(query.Search)
	input := args{query.PastName, math.MaxInt32, query.IncludeArchived}
	err := tx.query("SELECT name, description FROM event_types "+clauses, input, func(rows cursor) error {
		var name, description string
		err := rows.Scan(&name, &description)
		if len(names) <= query.Limit && strings.Contains(hook.Fold(name+" "+description), wanted) {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return hook.Page[hook.EventType]{}, fmt.Errorf("search the catalog: %w", err)
	}
	return tx.readEventTypes("WHERE name = $1", each(names), query.Limit)
}

// Uncatalogued returns those of some types that the catalog lacks, or has archived.
func (tx *Tx) Uncatalogued(types []string) ([]string, error) {
	var known []string
	err := tx.queryEach("SELECT name FROM event_types WHERE name = $1 AND NOT archived", each(types), onto(&known))
	return slices.DeleteFunc(slices.Clone(types), func(name string) bool { return slices.Contains(known, name) }), err
}

// EnforcedTypes names the entries whose schema is enforced.
func (tx *Tx) EnforcedTypes() (names []string, err error) {
	err = tx.query("SELECT name FROM event_types WHERE enforce", nil, onto(&names))
	return names, err
}

// PutEventType adds or replaces an entry, and reports whether that bears on publishing. It needs the lock of [NoOrg].
func (tx *Tx) PutEventType(entry *hook.EventType) (enforced bool, err error) {
	if enforced, err = tx.DeleteEventType(entry.Name); err == nil && entry.Enforce {
		enforced, err = true, tx.touchAccess()
	}
	if err != nil {
		return false, err
	}
	entry.CreatedAt, entry.UpdatedAt = cmp.Or(entry.CreatedAt, tx.now), tx.now
	return enforced, eventTypes.insert(tx, entry)
}

// DeleteEventType removes an entry, if it is there, and reports whether it was enforced. It needs the lock of [NoOrg].
func (tx *Tx) DeleteEventType(name string) (enforced bool, err error) {
	if err = tx.query("DELETE FROM event_types WHERE name = $1 RETURNING enforce", args{name}, into(&enforced)); enforced {
		err = tx.touchAccess()
	}
	return enforced, err
}
