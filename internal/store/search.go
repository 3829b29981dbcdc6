package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A search looks at this many events, or deliveries, for one page. With a text it also stops after mostScannedBytes of data.
const mostExamined, mostScannedBytes = 2000, 4 << 20

// walk is a way through the events that a filter selects.
type walk struct {
	orgID       int64 // [NoOrg] only with an id or an object's id, and newest first
	filter      *hook.EventFilter
	positions   span
	newestFirst bool
	// beforeRef parts the events of several orgs that have the last position.
	beforeRef int64
	// lastRef is that of the last candidate.
	lastRef int64
	// checksTimes is set where a position in the span does not prove that its event is in the filter's period.
	checksTimes bool
}

// newWalk starts a walk. Within an org, the filter may name an event by its uid.
func (tx *Tx) newWalk(orgID int64, filter hook.EventFilter, newestFirst bool) (*walk, error) {
	positions, isExact, err := tx.positionsOf(orgID, filter.Period)
	if err != nil {
		return nil, err
	}
	if filter.ID != "" && orgID != NoOrg {
		filter.ID, err = tx.eventID(orgID, filter.ID)
		if err != nil {
			return nil, err
		}
	}
	return &walk{orgID: orgID, filter: &filter, positions: positions, newestFirst: newestFirst, checksTimes: !isExact}, nil
}

// next returns those of the next count candidates that the filter selects, and whether more candidates may follow.
// The candidates come from the one index that suits the filter best.
func (w *walk) next(tx *Tx, count int) (selected []feedEntry, more bool, err error) {
	var candidates []feedEntry
	filter := w.filter
	switch {
	case filter.ID != "":
		candidates, err = w.read(tx, "events WHERE id = $6", "accepted_at + 0", filter.ID, count)
	case filter.Object.ID != "":
		candidates, err = w.read(tx, "events_by_object_id WHERE object_id = $6 AND object_id <> ''", "accepted_at", filter.Object.ID, count)
	default:
		candidates, err = tx.feedEntries(FeedQuery{OrgID: w.orgID, Patterns: filter.Patterns, NewestFirst: w.newestFirst, Limit: count - 1}, w.positions)
	}
	if err != nil || len(candidates) == 0 {
		return nil, false, err
	}
	w.pass(candidates[len(candidates)-1])
	more = len(candidates) == count
	indexSuffices := filter.ID+filter.Object.Type+filter.Channel == "" && (filter.Object.ID == "" || len(filter.Patterns) == 0)
	if indexSuffices && !w.checksTimes {
		return candidates, more, nil
	}
	isSelected := map[int64]bool{}
	condition, refs := tx.among("ref", "$1", refsOf(candidates))
	err = tx.query("SELECT ref, id, type, object_type, object_id, "+acceptanceTime+", extras FROM events WHERE "+condition, args{refs}, func(rows cursor) error {
		var event hook.Event
		err := rows.Scan(&event.Ref, &event.ID, &event.Type, &event.Object.Type, &event.Object.ID, asTime(&event.AcceptedAt), asExtras(&event.Extras))
		isSelected[event.Ref] = filter.Selects(&event)
		return err
	})
	return slices.DeleteFunc(candidates, func(entry feedEntry) bool { return !isSelected[entry.ref] }), more, err
}

// read takes position as the SQL for accepted_at, which a sum keeps a planner from reading through the org's whole feed.
func (w *walk) read(tx *Tx, source, position, value string, count int) (entries []feedEntry, err error) {
	inOrg, order := " AND org_id = $1 AND CAST($5 AS BIGINT) >= 0", " ORDER BY accepted_at"
	if w.orgID == NoOrg {
		inOrg = " AND org_id > $1 AND (accepted_at + 1 < $3 OR ref < $5) AND EXISTS (SELECT 1 FROM orgs WHERE orgs.id = org_id)"
	}
	switch {
	case w.orgID == NoOrg:
		order = " ORDER BY accepted_at DESC, ref DESC"
	case position != "accepted_at": // one row at most
		order = ""
	case w.newestFirst:
		order += " DESC"
	}
	err = tx.query("SELECT accepted_at, ref FROM "+source+inOrg+" AND "+position+" > $2 AND "+position+" < $3"+order+" LIMIT $4",
		args{w.orgID, w.positions.after, w.positions.before, count, cmp.Or(w.beforeRef, math.MaxInt64), value}, func(rows cursor) error {
			var entry feedEntry
			err := rows.Scan(&entry.position, &entry.ref)
			entries = append(entries, entry)
			return err
		})
	return entries, err
}

// pass has the walk go on after an event.
func (w *walk) pass(entry feedEntry) {
	switch w.lastRef = entry.ref; {
	case !w.newestFirst:
		w.positions.after = entry.position
	case w.orgID == NoOrg:
		w.positions.before, w.beforeRef = entry.position+1, entry.ref
	default:
		w.positions.before = entry.position
	}
}

func (w *walk) position() hook.Position {
	if w.orgID == NoOrg {
		return hook.Position{At: time.UnixMicro(w.positions.before - 1), ID: w.beforeRef}
	}
	if !w.newestFirst {
		return hook.Position{At: time.UnixMicro(w.positions.after)}
	}
	return hook.Position{At: time.UnixMicro(w.positions.before)}
}

// Search finds events.
func (tx *Tx) Search(search *hook.EventSearch) (found hook.PartialPage[hook.Event], _ error) {
	w, err := tx.newWalk(search.OrgID, search.EventFilter, !search.OldestFirst)
	if err != nil {
		return found, err
	}
	w.positions.after = max(w.positions.after, micros(search.Horizon)-1)
	if at := micros(search.Past.At); at != 0 && (w.newestFirst && at < w.positions.before || !w.newestFirst && at > w.positions.after) {
		w.pass(feedEntry{at, search.Past.ID})
	}
	room := hook.MaxPageBytes
	if search.Text != "" {
		room = mostScannedBytes
	}
	for examined, count := 0, search.Limit+1; examined < mostExamined; examined, count = examined+count, mostExamined/4 {
		entries, more, err := w.next(tx, count)
		for err == nil && len(entries) > 0 {
			if len(found.Items) == search.Limit || room <= 0 {
				found.HasMore = true
				return found, nil
			}
			var page []*hook.Event
			page, err = tx.presentEventsAt(refsOf(entries[:min(len(entries), search.Limit-len(found.Items))]), room, hook.MaxDataBytes)
			for _, event := range page {
				room, found.Next = room-event.Size(), hook.Position{At: event.AcceptedAt, ID: event.Ref}
				if search.Text == "" || event.Mentions(search.Text) {
					found.Items = append(found.Items, event)
				}
			}
			entries = entries[len(page):]
		}
		if err != nil || !more {
			return found, err
		}
		found.Next = w.position()
	}
	found.HasMore = true
	return found, nil
}
