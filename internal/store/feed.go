package store

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// FeedQuery selects events of one org.
type FeedQuery struct {
	OrgID    int64
	Patterns hook.Patterns // nil is all
	Period   hook.Period
	// Horizon is the acceptance time before which events have left the feed.
	Horizon time.Time
	// Cursor is the position of the last event seen, or zero at the start.
	Cursor      time.Time
	NewestFirst bool
	Limit       int
}

// FeedPage is a stretch of the feed.
type FeedPage struct {
	hook.Page[hook.Event]
	// Next is the position to go on from. On the last page, going forward, it is past
	// the events that did not match, so that their expiry cannot expire the cursor.
	Next time.Time
}

// span holds the positions above after and below before.
type span struct{ after, before int64 }

func spanOf(period hook.Period) span {
	positions := span{after: 0, before: math.MaxInt64}
	// Positions are whole microseconds, so a bound between two is rounded up.
	if !period.Since.IsZero() {
		positions.after = max(0, period.Since.Add(-time.Nanosecond).UnixMicro())
	}
	if !period.Until.IsZero() {
		positions.before = period.Until.Add(-time.Nanosecond).UnixMicro() + 1
	}
	positions.after = max(positions.after, micros(period.After))
	return positions
}

// openFeed returns the org's counter and the positions that a query may read. It fails if the cursor has expired.
func (tx *Tx) openFeed(query FeedQuery) (*orgCounter, span, error) {
	counter, err := orgCounters.get(tx, "org", "WHERE org_id = $1 AND live", query.OrgID)
	if err != nil {
		return nil, span{}, err
	}
	positions, _ := counter.positionsOf(query.Period)
	switch {
	case query.Cursor.IsZero():
	case query.NewestFirst:
		positions.before = min(positions.before, micros(query.Cursor))
	default:
		positions.after = max(positions.after, micros(query.Cursor))
		if err := tx.checkCursor(counter, positions, query.Horizon); err != nil {
			return nil, span{}, err
		}
	}
	positions.after = max(positions.after, micros(query.Horizon)-1)
	return counter, positions, nil
}

// feedEnd is the position to go on from after the last page.
func feedEnd(counter *orgCounter, positions span, cursor time.Time) time.Time {
	end := time.UnixMicro(min(micros(counter.lastAcceptedAt), positions.before-1))
	return hook.Latest(hook.Latest(hook.AtOnce, cursor), end)
}

// Feed reads an org's events in commit order, or its reverse.
func (tx *Tx) Feed(query FeedQuery) (*FeedPage, error) {
	counter, positions, err := tx.openFeed(query)
	if err != nil {
		return nil, err
	}
	entries, err := tx.feedEntries(query, positions)
	if err != nil {
		return nil, err
	}
	refs := refsOf(entries)
	page := new(FeedPage)
	if page.Items, err = tx.presentEventsAt(refs[:min(len(refs), query.Limit)], hook.MaxPageBytes, hook.MaxDataBytes); err != nil {
		return nil, err
	}
	if page.HasMore = len(page.Items) < len(refs); page.HasMore {
		page.Next = page.Items[len(page.Items)-1].AcceptedAt
	} else {
		page.Next = feedEnd(counter, positions, query.Cursor)
	}
	page.keepWithin(query.Period)
	return page, nil
}

// keepWithin drops the events whose position was in the period, and whose true time is not.
func (p *FeedPage) keepWithin(period hook.Period) {
	p.Items = slices.DeleteFunc(p.Items, func(event *hook.Event) bool { return !period.Contains(event.AcceptanceTime()) })
}

// FeedEnds returns, by org, the position of its newest event.
func (tx *Tx) FeedEnds(orgIDs []int64) (map[int64]time.Time, error) {
	var counters []*orgCounter
	err := tx.bulk(bulk{
		sqlite:   orgCounters.selectSQL + "WHERE org_id = ?",
		postgres: orgCounters.selectSQL + "WHERE org_id = ANY($1)",
	}, each(orgIDs), orgCounters.onto(&counters))
	ends := make(map[int64]time.Time, len(counters))
	for _, counter := range counters {
		ends[counter.orgID] = counter.lastAcceptedAt
	}
	return ends, err
}

// checkCursor refuses to go on if an event that the reader has not seen has left the feed.
func (tx *Tx) checkCursor(counter *orgCounter, unseen span, horizon time.Time) error {
	if unseen.after >= unseen.before-1 {
		return nil
	}
	expired := unseen.after < micros(counter.prunedThrough)
	if !expired && unseen.after < micros(horizon) {
		err := tx.query("SELECT EXISTS (SELECT 1 FROM events_in_feed WHERE org_id = $1 AND accepted_at > $2 AND accepted_at < $3)",
			args{counter.orgID, unseen.after, min(unseen.before, micros(horizon))}, into(&expired))
		if err != nil {
			return err
		}
	}
	if expired {
		return hook.Errorf(hook.CodeCursorExpired, "retention has taken events that came after it; read again without a cursor").WithField("cursor")
	}
	return nil
}

type feedEntry struct{ position, ref int64 }

func refsOf(entries []feedEntry) []int64 {
	refs := make([]int64, len(entries))
	for i, entry := range entries {
		refs[i] = entry.ref
	}
	return refs
}

// feedEntries returns up to Limit+1 matching events. Patterns are served by merging
// an index range for each type, so that a rare type costs no more than a common one.
func (tx *Tx) feedEntries(query FeedQuery, positions span) ([]feedEntry, error) {
	const inRange = " WHERE org_id = $1 AND accepted_at > $2 AND accepted_at < $3"
	order, direction, wanted := " ORDER BY accepted_at LIMIT $4", 1, query.Limit+1
	if query.NewestFirst {
		order, direction = " ORDER BY accepted_at DESC LIMIT $4", -1
	}
	var entries []feedEntry
	collect := func(rows cursor) error {
		var found feedEntry
		err := rows.Scan(&found.position, &found.ref)
		entries = append(entries, found)
		return err
	}
	trim := func() {
		slices.SortFunc(entries, func(a, b feedEntry) int { return direction * cmp.Compare(a.position, b.position) })
		if len(entries) < wanted {
			return
		}
		// The page is full, so later types matter only where they beat its last entry.
		if entries = entries[:wanted]; query.NewestFirst {
			positions.after = entries[wanted-1].position
		} else {
			positions.before = entries[wanted-1].position
		}
	}

	var types []string
	var err error
	if len(query.Patterns) == 0 || slices.Contains(query.Patterns, "*") {
		err = tx.query("SELECT accepted_at, ref FROM events_in_feed"+inRange+order, args{query.OrgID, positions.after, positions.before, wanted}, collect)
	} else if types, err = tx.typesMatching(query.OrgID, query.Patterns); err == nil {
		err = tx.query("SELECT accepted_at, ref, type FROM events_not_indexed"+inRange, args{query.OrgID, positions.after, positions.before}, func(rows cursor) error {
			var found feedEntry
			var eventType string
			err := rows.Scan(&found.position, &found.ref, &eventType)
			if query.Patterns.Match(eventType) {
				entries = append(entries, found)
			}
			return err
		})
		trim()
	}
	for i := 0; err == nil && i < len(types); i++ {
		err = tx.query("SELECT accepted_at, ref FROM events_indexed_by_type"+inRange+" AND type = $5"+order,
			args{query.OrgID, positions.after, positions.before, wanted, types[i]}, collect)
		trim()
	}
	return entries, err
}

// typesMatching hops through the index from one type to the next, and past none twice.
func (tx *Tx) typesMatching(orgID int64, patterns hook.Patterns) ([]string, error) {
	var types, prefixes []string
	for _, pattern := range patterns {
		if prefix, isPrefix := pattern.Prefix(); isPrefix {
			prefixes = append(prefixes, prefix)
		} else {
			types = append(types, prefix)
		}
	}
	slices.Sort(prefixes)
	for i, walked := 0, "~"; i < len(prefixes); i++ {
		if strings.HasPrefix(prefixes[i], walked) {
			continue
		}
		walked = prefixes[i]
		var found []string
		err := tx.query(`
			WITH RECURSIVE hop (type) AS (
				SELECT (SELECT type FROM events_indexed_by_type WHERE org_id = $1 AND type > $2 AND type < $3 ORDER BY type LIMIT 1)
				UNION ALL
				SELECT (SELECT type FROM events_indexed_by_type WHERE org_id = $1 AND type > hop.type AND type < $3 ORDER BY type LIMIT 1)
				FROM hop WHERE hop.type IS NOT NULL)
			SELECT type FROM hop WHERE type IS NOT NULL`, args{orgID, walked, walked + "~"}, onto(&found))
		for ; err == nil && len(found) > 0; found = found[1:] {
			if err = classify(tx.ctx.Err()); patterns.Match(found[0]) {
				types = append(types, found[0])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(types)
	return slices.Compact(types), nil
}
