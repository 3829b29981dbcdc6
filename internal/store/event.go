package store

import (
	"fmt"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

var events = newTable("events", func(e *hook.Event) []column {
	return []column{
		{key, "ref", &e.Ref},
		{fixed, "org_id", &e.OrgID},
		{fixed, "id", &e.ID},
		{fixed, "type", &e.Type},
		{fixed, "object_type", &e.Object.Type},
		{fixed, "object_id", &e.Object.ID},
		{fixed, "api_version", &e.APIVersion},
		{fixed, "created_at", (*instantColumn)(&e.CreatedAt)},
		{fixed, "accepted_at", asTime(&e.AcceptedAt)},
		{fixed, "traceparent", &e.TraceParent},
		{fixed, "erased", &e.Erased},
		{fixed, "data", &e.Data},
	}
})

// selectLightEvents leaves large data out, so that a page of events is bounded
// by bytes before it is in memory. loadData fetches the rest.
var selectLightEvents = strings.Replace(events.selectSQL, "events.data", "CASE WHEN length(events.data) <= 8192 THEN events.data END", 1)

// eventsAt returns events, without their large data, in the order of refs.
func (tx *Tx) eventsAt(refs []int64) ([]*hook.Event, error) {
	var found []*hook.Event
	if err := tx.queryEach(selectLightEvents+"/*, each*/ WHERE ref = $1", each(refs), events.onto(&found)); err != nil {
		return nil, err
	}
	byRef := make(map[int64]*hook.Event, len(found))
	for _, event := range found {
		byRef[event.Ref] = event
	}
	ordered := make([]*hook.Event, len(refs))
	for i, ref := range refs {
		if ordered[i] = byRef[ref]; ordered[i] == nil {
			return nil, fmt.Errorf("event %d is missing from the database", ref)
		}
	}
	return ordered, nil
}

// loadData returns, whole, as many of the first events as fit in maxBytes, and at least one.
func (tx *Tx) loadData(light []*hook.Event, maxBytes int) ([]*hook.Event, error) {
	total := 0
	for i, event := range light {
		if event.Data == nil {
			if err := tx.query("SELECT data FROM events WHERE ref = $1", args{event.Ref}, into(&event.Data)); err != nil {
				return nil, err
			}
		}
		if total += len(event.Data) + eventWeight; total > maxBytes && i > 0 {
			return light[:i], nil
		}
	}
	return light, nil
}

// Event returns an org's event, even one that has left the feed.
func (tx *Tx) Event(orgID int64, id string) (*hook.Event, error) {
	return events.get(tx, "event", "WHERE id = $1 AND org_id = $2", id, orgID)
}
