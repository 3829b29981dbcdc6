package store

import "github.com/arauto-webhooks/arauto/internal/hook"

var eventTypes = newTable("event_types", func(t *hook.EventType) []column {
	return []column{
		{key, "name", &t.Name},
		{mutable, "description", &t.Description},
		{mutable, "json_schema", &t.Schema},
		{mutable, "example", &t.Example},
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

// PutEventType adds or replaces an entry. It needs the lock of [NoOrg].
func (tx *Tx) PutEventType(entry *hook.EventType) error {
	if err := tx.DeleteEventType(entry.Name); err != nil {
		return err
	}
	entry.UpdatedAt = tx.now
	return eventTypes.insert(tx, entry)
}

// DeleteEventType removes an entry, if it is there. It needs the lock of [NoOrg].
func (tx *Tx) DeleteEventType(name string) error {
	return tx.exec("DELETE FROM event_types WHERE name = $1", name)
}
