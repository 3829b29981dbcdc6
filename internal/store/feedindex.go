package store

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// FeedEntry is an event as the feed's indexes have it.
type FeedEntry struct {
	Ref int64
	// position is in microseconds.
	position int64
}

// Position is the event's place in its org's feed.
func (e FeedEntry) Position() time.Time { return time.UnixMicro(e.position).UTC() }

// RefsOf returns the refs of the given entries.
func RefsOf(entries []FeedEntry) []int64 {
	refs := make([]int64, len(entries))
	for i, entry := range entries {
		refs[i] = entry.Ref
	}
	return refs
}

// ontoEntries scans rows of accepted_at and ref.
func ontoEntries(entries *[]FeedEntry) db.Scanner {
	return func(rows db.Rows) error {
		var entry FeedEntry
		err := rows.Scan(&entry.position, &entry.Ref)
		*entries = append(*entries, entry)
		return err
	}
}

// entryQuery selects the first few of an org's events that match the given patterns.
type entryQuery struct {
	patterns    hook.Patterns
	positions   span
	newestFirst bool
	count       int
}

const inFeedRange = " WHERE org_id = $1 AND accepted_at > $2 AND accepted_at < $3"

func (q *entryQuery) orderAndLimit() string {
	if q.newestFirst {
		return " ORDER BY accepted_at DESC LIMIT $4"
	}
	return " ORDER BY accepted_at LIMIT $4"
}

func (e Events) entries(query entryQuery) ([]FeedEntry, error) {
	if len(query.patterns) > 0 && !slices.Contains(query.patterns, "*") {
		return e.entriesByType(query)
	}
	var entries []FeedEntry
	input := db.Args{e.orgID, query.positions.after, query.positions.before, query.count}
	err := e.sql.Query("SELECT accepted_at, ref FROM events_in_feed"+inFeedRange+query.orderAndLimit(), input, ontoEntries(&entries))
	return entries, err
}

// entriesByType merges one range of the index for each type, so that a rare type costs no more than a common one.
func (e Events) entriesByType(query entryQuery) ([]FeedEntry, error) {
	types, err := e.typesMatching(query.patterns)
	if err != nil {
		return nil, err
	}
	entries, err := e.entriesNotIndexed(query)
	if err != nil {
		return nil, err
	}
	entries = query.keepBest(entries)

	statement := "SELECT accepted_at, ref FROM events_indexed_by_type" + inFeedRange + " AND type = $5" + query.orderAndLimit()
	for _, eventType := range types {
		input := db.Args{e.orgID, query.positions.after, query.positions.before, query.count, eventType}
		if err := e.sql.Query(statement, input, ontoEntries(&entries)); err != nil {
			return nil, err
		}
		entries = query.keepBest(entries)
	}
	return entries, nil
}

// entriesNotIndexed returns the matching events that SQLite has yet to add to its index by type.
func (e Events) entriesNotIndexed(query entryQuery) ([]FeedEntry, error) {
	var entries []FeedEntry
	input := db.Args{e.orgID, query.positions.after, query.positions.before}
	err := e.sql.Query("SELECT accepted_at, ref, type FROM events_not_indexed"+inFeedRange, input, func(rows db.Rows) error {
		var entry FeedEntry
		var eventType string
		if err := rows.Scan(&entry.position, &entry.Ref, &eventType); err != nil {
			return err
		}
		if query.patterns.Match(eventType) {
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}

// keepBest sorts the entries and keeps the first q.count. If there are that many, it also narrows the query's range,
// because only entries that sort before the last one can still enter the result.
func (q *entryQuery) keepBest(entries []FeedEntry) []FeedEntry {
	slices.SortFunc(entries, func(a, b FeedEntry) int { return cmp.Compare(a.position, b.position) })
	if q.newestFirst {
		slices.Reverse(entries)
	}
	if len(entries) < q.count {
		return entries
	}
	last := entries[q.count-1].position
	if q.newestFirst {
		q.positions.after = last
	} else {
		q.positions.before = last
	}
	return entries[:q.count]
}

// selectTypesBetween hops through the index from one type to the next, and so reads one row for each type.
const selectTypesBetween = `
	WITH RECURSIVE hop (type) AS (
		SELECT (SELECT type FROM events_indexed_by_type WHERE org_id = $1 AND type > $2 AND type < $3 ORDER BY type LIMIT 1)
		UNION ALL
		SELECT (SELECT type FROM events_indexed_by_type WHERE org_id = $1 AND type > hop.type AND type < $3 ORDER BY type LIMIT 1)
		FROM hop WHERE hop.type IS NOT NULL)
	SELECT type FROM hop WHERE type IS NOT NULL`

// typesMatching returns the types that patterns name exactly, and the org's stored types that they match.
func (e Events) typesMatching(patterns hook.Patterns) ([]string, error) {
	var types, prefixes []string
	for _, pattern := range patterns {
		text, isPrefix := pattern.Prefix()
		if isPrefix {
			prefixes = append(prefixes, text)
		} else {
			types = append(types, text)
		}
	}

	slices.Sort(prefixes)
	searched := afterAllTypes
	for _, prefix := range prefixes {
		if strings.HasPrefix(prefix, searched) {
			continue // The search for a shorter prefix has covered it.
		}
		searched = prefix
		stored, err := db.QueryList[string](e.sql, selectTypesBetween, e.orgID, prefix, prefix+afterAllTypes)
		if err != nil {
			return nil, err
		}
		for _, eventType := range stored {
			// Many types against many patterns take long, so the work stops if the caller has gone.
			if err := e.sql.Err(); err != nil {
				return nil, err
			}
			if patterns.Match(eventType) {
				types = append(types, eventType)
			}
		}
	}
	slices.Sort(types)
	return slices.Compact(types), nil
}

// Types returns the types of the org's stored events, in order.
func (e Events) Types() ([]string, error) {
	indexed, err := db.QueryList[string](e.sql, selectTypesBetween, e.orgID, "", afterAllTypes)
	if err != nil {
		return nil, err
	}
	recent, err := db.QueryList[string](e.sql, "SELECT DISTINCT type FROM events_not_indexed WHERE org_id = $1", e.orgID)
	if err != nil {
		return nil, err
	}
	types := slices.Concat(indexed, recent)
	slices.Sort(types)
	return slices.Compact(types), nil
}
