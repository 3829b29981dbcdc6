package store

import (
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// eventRow is an event as it is stored. One that was read has no Data until withData is called.
type eventRow struct {
	hook.Event
	storedData []byte
	// claim is the idempotency key that it was published under, if it is kept here: see [answerSet].
	claim []byte
	// routing says why webhooks did not get it: see [group.sortOut].
	routing     []byte
	filterNotes filterNotes
}

var events = newTable("events", func(e *eventRow) []column {
	return append(eventHeadColumns(e),
		column{fixed, "stored_data", &e.storedData},
		column{fixed, "claim", &e.claim},
		column{fixed, "routing", &e.routing},
		column{fixed, "filter_notes", asJSONMap(&e.filterNotes)},
	)
})

// eventHeads leaves the data out.
var eventHeads = newTable("events", eventHeadColumns)

func eventHeadColumns(e *eventRow) []column {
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
		{fixed, "clock_at", asOptionalTime(&e.ClockAt)},
		{fixed, "traceparent", &e.TraceParent},
		{fixed, "erased", &e.Erased},
		{fixed, "extras", asExtras(&e.Extras)},
	}
}

func (e *eventRow) withData() (*hook.Event, error) {
	event := e.Event
	text, err := decompress(e.storedData)
	event.Data, event.Variants = hook.SplitVariants(text)
	return &event, err
}

func (tx *Tx) withData(row *eventRow) (*hook.Event, error) {
	if err := tx.meter.add(dataLength(row.storedData) - len(row.storedData)); err != nil {
		return nil, err
	}
	return row.withData()
}

// Large data is left out, so that a page of events is bounded by bytes before it is in memory.
var selectSmallEvents = func() bulk {
	columns := "SELECT " + eventHeads.list + ", CASE WHEN length(stored_data) <= 8192 THEN stored_data END FROM events "
	return bulk{sqlite: columns + "WHERE ref = ?", postgres: columns + "WHERE ref = ANY($1)"}
}()

// EventsAt returns, in the order of refs, as many of the first events as fit in maxBytes, and at least one.
// An event that is gone is nil.
func (tx *Tx) EventsAt(refs []int64, maxBytes int) ([]*hook.Event, error) {
	return tx.eventsAt(refs, maxBytes, hook.MaxDataBytes)
}

// eventsAt leaves Data nil where it is longer than largest.
func (tx *Tx) eventsAt(refs []int64, maxBytes, largest int) (page []*hook.Event, _ error) {
	byRef := make(map[int64]*eventRow, len(refs))
	err := tx.bulk(selectSmallEvents, each(refs), func(rows cursor) error {
		row := new(eventRow)
		err := rows.Scan(append(eventHeads.fields(row), &row.storedData)...)
		byRef[row.Ref] = row
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		row := byRef[ref]
		if row == nil {
			page = append(page, nil)
			continue
		}
		if row.storedData == nil {
			if err := tx.query("SELECT stored_data FROM events WHERE ref = $1 AND length(stored_data) <= $2", args{ref, largest}, into(&row.storedData)); err != nil {
				return nil, err
			}
		}
		if dataLength(row.storedData) > largest {
			row.storedData = nil
		}
		event, err := tx.withData(row)
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", ref, err)
		}
		if maxBytes -= MemorySize(event); maxBytes < 0 && len(page) > 0 {
			break
		}
		page = append(page, event)
	}
	return page, nil
}

// MemorySize is about how much memory an event takes once it is read, with what comes with it.
func MemorySize(event *hook.Event) int { return event.Size() + 2<<10 }

// presentEventsAt is eventsAt for events that another row refers to.
func (tx *Tx) presentEventsAt(refs []int64, maxBytes, largest int) ([]*hook.Event, error) {
	page, err := tx.eventsAt(refs, maxBytes, largest)
	if missing := slices.Index(page, nil); missing >= 0 {
		return nil, fmt.Errorf("event %d is missing from the database", refs[missing])
	}
	return page, err
}

// Event returns an org's event, even one that has left the feed.
func (tx *Tx) Event(orgID int64, id string) (*hook.Event, error) {
	row, err := events.get(tx, "event", "WHERE id = $1 AND org_id = $2", id, orgID)
	if err != nil {
		return nil, err
	}
	return tx.withData(row)
}
