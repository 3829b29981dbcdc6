package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Verdict is what a subscription's filter made of an event.
type Verdict int

// The verdicts. The zero value is that of a subscription with no filter.
const (
	Passed Verdict = iota
	Rejected
	// Failed is for a filter that gave neither true nor false, or exceeded its limit. Nothing is sent.
	Failed
	// Unmatched is for a long subscription that the event's type does not match.
	Unmatched
)

// Route is a subscription that an event's type matches, with the verdict on the event.
type Route struct {
	*Subscription
	Verdict Verdict
	// Note is the missing field of a Rejected route, if that was the reason, and the cause of a Failed one. It never quotes the event.
	Note string
}

// skipReasons are stored by their place here.
var skipReasons = []hook.SkipReason{hook.Filtered, hook.WasDisabled, hook.FilterFailed}

// filterNotes has the refs of webhooks by the Note of their route, since many filters often fail alike. Its JSON is a stored format.
type filterNotes map[string][]int64

// sortOut returns the routes that get a delivery, and those of enabled webhooks whose filter failed. It also gives the event
// its routing. That is how many get a delivery, and then for each other route its webhook's ref and the reason, all as varints.
// A webhook that the routing does not name was not subscribed.
func (g *group) sortOut(event *eventRow, routes []Route) (owed, failed []Route) {
	var skipped []byte
	event.filterNotes = nil // an earlier try at this commit may have left some
	skip := func(route Route, reason hook.SkipReason) {
		skipped = binary.AppendUvarint(skipped, uint64(route.webhookRef))
		skipped = append(skipped, byte(slices.Index(skipReasons, reason)))
		if route.Note == "" {
			return
		}
		if event.filterNotes == nil {
			event.filterNotes = filterNotes{}
		}
		event.filterNotes[route.Note] = append(event.filterNotes[route.Note], route.webhookRef)
	}

	owed = routes[:0]
	for _, route := range routes {
		if route.Verdict == Unmatched || !event.Reaches(route.WebhookID, route.Channels) {
			continue
		}
		// The filter's reason goes first, so that "disabled" marks only the events that the webhook would have been sent.
		isDisabled := g.queues[route.webhookRef].Status == hook.Disabled
		switch {
		case route.Verdict == Rejected:
			skip(route, hook.Filtered)
		case route.Verdict == Failed:
			skip(route, hook.FilterFailed)
			if !isDisabled {
				failed = append(failed, route)
			}
		case isDisabled:
			skip(route, hook.WasDisabled)
		default:
			owed = append(owed, route)
		}
	}
	event.routing = append(binary.AppendUvarint(nil, uint64(len(owed))), skipped...)
	return owed, failed
}

// Skip is a webhook that has no delivery of an event.
type Skip struct {
	WebhookID string
	Reason    hook.SkipReason
	// MissingField may go with [hook.Filtered], and Cause goes with [hook.FilterFailed]. Both go when the event is erased.
	MissingField, Cause string
}

func (s *Skip) explain(note string) {
	switch s.Reason {
	case hook.Filtered:
		s.MissingField = note
	case hook.FilterFailed:
		s.Cause = note
	}
}

// Routing is what became of an event where it has no delivery.
type Routing struct {
	// Skips are the org's webhooks that have none, oldest first.
	Skips []Skip
	// DeletedSkips are the reasons of the subscribed webhooks that have since been deleted.
	DeletedSkips []hook.SkipReason
	// Made is how many deliveries its publish made, or -1 if that is not known. Those of a deleted webhook are gone.
	Made int
}

// Routing reads an event's.
func (tx *Tx) Routing(event *hook.Event) (Routing, error) {
	var encoded []byte
	var notes filterNotes
	err := tx.query("SELECT routing, filter_notes FROM events WHERE ref = $1", args{event.Ref}, into(&encoded, asJSONMap(&notes)))
	if err != nil {
		return Routing{}, err
	}
	noteOf := map[int64]string{}
	for note, refs := range notes {
		for _, ref := range refs {
			noteOf[ref] = note
		}
	}
	routing, reasons, otherwise := Routing{Made: -1}, map[int64]hook.SkipReason{}, hook.UnknownReason
	stored := bytes.NewReader(encoded)
	if count, err := binary.ReadUvarint(stored); err == nil {
		otherwise, routing.Made = hook.NotSubscribed, int(count)
	}
	for stored.Len() > 0 {
		ref, _ := binary.ReadUvarint(stored)
		reason, err := stored.ReadByte()
		if err != nil || int(reason) >= len(skipReasons) {
			return Routing{}, broken(fmt.Errorf("the routing of event %d is damaged", event.Ref))
		}
		reasons[int64(ref)] = skipReasons[reason]
	}
	err = tx.query("SELECT ref, id, EXISTS (SELECT 1 FROM deliveries WHERE event_ref = $2 AND webhook_ref = ref) FROM webhooks WHERE org_id = $1 ORDER BY ref + 0",
		args{event.OrgID, event.Ref}, func(rows cursor) error {
			var ref int64
			var skip Skip
			var hasDelivery bool
			err := rows.Scan(&ref, &skip.WebhookID, &hasDelivery)
			// Webhooks and events draw their refs from one count, under their org's lock.
			if skip.Reason = cmp.Or(reasons[ref], otherwise); ref > event.Ref {
				skip.Reason = hook.CreatedLater
			}
			skip.explain(noteOf[ref])
			delete(reasons, ref)
			if !hasDelivery {
				routing.Skips = append(routing.Skips, skip)
			}
			return err
		})
	routing.DeletedSkips = slices.Sorted(maps.Values(reasons))
	return routing, err
}
