package store

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CatalogPages returns the names of the entries that are not archived, in order, and cut into pages that are small to read.
func (tx *Tx) CatalogPages() (pages [][]string, _ error) {
	const pageBytes, bytesForEachEntry = 256 << 10, 1 << 10
	room := 0
	err := tx.query(`
		SELECT name, length(description) + COALESCE(length(json_schema), 0) + COALESCE(length(example), 0) + COALESCE(length(versions), 0)
		FROM event_types WHERE NOT archived ORDER BY name`,
		nil, func(rows cursor) error {
			var name string
			var size int
			if err := rows.Scan(&name, &size); err != nil {
				return err
			}
			size += bytesForEachEntry
			if size > room {
				pages = append(pages, nil)
				room = pageBytes
			}
			room -= size
			last := len(pages) - 1
			pages[last] = append(pages[last], name)
			return nil
		})
	return pages, err
}

// WithEventTypes reads some entries and passes them to use, by name. An entry that has been deleted is left out.
// A request usually keeps room for all that it has read until it ends. Here the room is given back once use returns.
func (s *Store) WithEventTypes(ctx context.Context, names []string, use func(map[string]*hook.EventType) error) error {
	defer limit.AccountOf(ctx).ReleasePool(s.shares.answers)
	found, err := Read(ctx, s, func(tx *Tx) ([]*hook.EventType, error) {
		return eventTypes.findEach(tx, "WHERE name = $1", each(names))
	})
	if err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	byName := make(map[string]*hook.EventType, len(found))
	for _, entry := range found {
		byName[entry.Name] = entry
	}
	return use(byName)
}
