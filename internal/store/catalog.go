package store

import "github.com/arauto-webhooks/arauto/internal/hook"

var eventTypes = newTable("event_types", func(t *hook.EventType) []column {
	return []column{
		{key, "name", &t.Name},
		{mutable, "description", &t.Description},
		{mutable, "json_schema", &t.Schema},
		{mutable, "example", &t.Example},
		{mutable, "enforce", &t.Enforce},
		{mutable, "updated_at", asTime(&t.UpdatedAt)},
	}
})

// EventType returns an entry of the catalog.
func (tx *Tx) EventType(name string) (*hook.EventType, error) {
	return eventTypes.get(tx, "event type", "WHERE name = $1", name)
}

// EventTypes lists the catalog by name.
func (tx *Tx) EventTypes(afterName string, limit int) (Page[hook.EventType], error) {
	found, err := eventTypes.find(tx, "WHERE name > $1 ORDER BY name LIMIT $2", afterName, limit+1)
	return pageOf(found, limit), err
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
	entry.UpdatedAt = tx.now
	return enforced, eventTypes.insert(tx, entry)
}

// DeleteEventType removes an entry, if it is there, and reports whether it was enforced. It needs the lock of [NoOrg].
func (tx *Tx) DeleteEventType(name string) (enforced bool, err error) {
	if err = tx.query("DELETE FROM event_types WHERE name = $1 RETURNING enforce", args{name}, into(&enforced)); enforced {
		err = tx.touchAccess()
	}
	return enforced, err
}
