package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An event's routing says why subscribed webhooks did not get it. It is a list of varints: the number of deliveries
// that were made, and then for each skipped webhook its ref and its reason. A webhook that it does not name was not subscribed.

// skipReasons are stored by their index here.
var skipReasons = []hook.SkipReason{hook.Filtered, hook.WasDisabled, hook.FilterFailed, hook.OtherChannel}

// filterNotes maps each Note to the refs of the skipped webhooks that have it, because many filters often fail in the
// same way. Its JSON is a stored format.
type filterNotes map[string][]int64

// SkippedWebhook is a subscribed webhook that gets no delivery of a new event.
type SkippedWebhook struct {
	Ref    int64
	Reason hook.SkipReason
	// Note is the field that the filter found missing, or the cause of its failure. It never quotes the event.
	Note string
}

// SetRouting records how many deliveries a new event gets, and which subscribed webhooks get none.
func (e *StoredEvent) SetRouting(deliveryCount int, skipped []SkippedWebhook) {
	e.routing = binary.AppendUvarint(nil, uint64(deliveryCount))
	e.filterNotes = nil
	for _, webhook := range skipped {
		e.routing = binary.AppendUvarint(e.routing, uint64(webhook.Ref))
		e.routing = append(e.routing, byte(slices.Index(skipReasons, webhook.Reason)))
		if webhook.Note == "" {
			continue
		}
		if e.filterNotes == nil {
			e.filterNotes = filterNotes{}
		}
		e.filterNotes[webhook.Note] = append(e.filterNotes[webhook.Note], webhook.Ref)
	}
}

// decodeRouting returns the number of deliveries, and the reasons by webhook ref.
// The number is -1 for an event that was stored without a routing.
func decodeRouting(routing []byte) (int, map[int64]hook.SkipReason, error) {
	stored := bytes.NewReader(routing)
	if stored.Len() == 0 {
		return -1, nil, nil
	}
	count, err := binary.ReadUvarint(stored)
	if err != nil {
		return 0, nil, errDamagedRouting
	}
	reasons := map[int64]hook.SkipReason{}
	for stored.Len() > 0 {
		ref, err := binary.ReadUvarint(stored)
		if err != nil {
			return 0, nil, errDamagedRouting
		}
		reason, err := stored.ReadByte()
		if err != nil || int(reason) >= len(skipReasons) {
			return 0, nil, errDamagedRouting
		}
		reasons[int64(ref)] = skipReasons[reason]
	}
	return int(count), reasons, nil
}

var errDamagedRouting = db.Permanent(errors.New("an event's routing is damaged"))

// Skip is a webhook that has no delivery of an event.
type Skip struct {
	WebhookID string
	Reason    hook.SkipReason
	// MissingField may go with [hook.Filtered]. It is removed when the event is erased.
	MissingField string
	// Cause goes with [hook.FilterFailed]. It is removed when the event is erased.
	Cause string
}

// Routing explains why webhooks have no delivery of an event.
type Routing struct {
	// Skips are the org's webhooks that have no delivery, oldest first.
	Skips []Skip
	// DeletedSkips are the reasons of the subscribed webhooks that have since been deleted.
	DeletedSkips []hook.SkipReason
	// Made is how many deliveries the publish made, or -1 if that is not known. Those of a deleted webhook are gone.
	Made int
}

// Routing reads an event's routing.
func (e Events) Routing(event *hook.Event) (Routing, error) {
	var encoded, storedNotes []byte
	err := e.sql.Query("SELECT routing, filter_notes FROM events WHERE ref = $1 AND "+inScope("$2", "org_id"),
		db.Args{event.Ref, e.orgID}, db.Into(&encoded, &storedNotes))
	if err != nil {
		return Routing{}, err
	}
	notes, err := e.decryptNotes(event, storedNotes)
	if err != nil {
		return Routing{}, err
	}
	made, reasons, err := decodeRouting(encoded)
	if err != nil {
		return Routing{}, err
	}
	unnamedReason := hook.NotSubscribed
	if made < 0 {
		unnamedReason = hook.UnknownReason
	}

	routing := Routing{Made: made}
	// Adding 0 stops the query planner from scanning the webhooks of all orgs in order of ref.
	query := `SELECT ref, id, EXISTS (SELECT 1 FROM deliveries WHERE event_ref = $2 AND webhook_ref = ref), ` +
		isCancelledFor("$2", "ref") + " FROM webhooks WHERE org_id = $1 ORDER BY ref + 0"
	err = e.sql.Query(query, db.Args{event.OrgID, event.Ref}, func(rows db.Rows) error {
		var ref int64
		var skip Skip
		var hasDelivery, isCancelled bool
		if err := rows.Scan(&ref, &skip.WebhookID, &hasDelivery, &isCancelled); err != nil {
			return err
		}
		skip.Reason = cmp.Or(reasons[ref], unnamedReason)
		delete(reasons, ref)
		switch {
		case hasDelivery:
			return nil
		case ref > event.Ref: // Webhooks and events draw their refs from one count, under their org's lock.
			skip.Reason = hook.CreatedLater
		case isCancelled && skip.Reason.IsMiss():
			skip.Reason = hook.CancelledByJob
		case skip.Reason == hook.Filtered:
			skip.MissingField = notes.of(ref)
		case skip.Reason == hook.FilterFailed:
			skip.Cause = notes.of(ref)
		}
		routing.Skips = append(routing.Skips, skip)
		return nil
	})
	if err != nil {
		return Routing{}, err
	}
	routing.DeletedSkips = slices.Sorted(maps.Values(reasons))
	return routing, nil
}

func (n filterNotes) of(webhookRef int64) string {
	for note, refs := range n {
		if slices.Contains(refs, webhookRef) {
			return note
		}
	}
	return ""
}

// decryptNotes returns no notes if they are unreadable, since the rest of the routing is still of use.
func (e Events) decryptNotes(event *hook.Event, stored []byte) (filterNotes, error) {
	if stored == nil {
		return nil, nil
	}
	text, err := e.tx.decrypt(place{kind: eventNotes, orgID: event.OrgID, row: event.Ref}, stored)
	if isUnreadable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var notes filterNotes
	if err := json.Unmarshal(text, &notes); err != nil {
		return nil, fmt.Errorf("decode the filters' notes: %w", err)
	}
	return notes, nil
}
