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
	// Unfiltered lets the event through because looking at it cost too much.
	Unfiltered
	// Unmatched is for a long subscription that the event's type does not match.
	Unmatched
)

// Route is a subscription that an event's type matches, with the verdict on the event.
type Route struct {
	*Subscription
	Verdict Verdict
}

// skipReasons are stored by their place here.
var skipReasons = []hook.SkipReason{hook.Filtered, hook.WasDisabled}

// sortOut returns the routes that get a delivery, and the event's routing. That is how many they are, and then for each other
// route its webhook's ref and the reason, all as varints. A webhook that it does not name was not subscribed.
func (g *group) sortOut(event *eventRow, routes []Route) (owed []Route, routing []byte) {
	var skipped []byte
	skip := func(route Route, reason hook.SkipReason) {
		skipped = append(binary.AppendUvarint(skipped, uint64(route.webhookRef)), byte(slices.Index(skipReasons, reason)))
	}
	owed = routes[:0]
	for _, route := range routes {
		switch {
		case route.Verdict == Unmatched, !event.Reaches(route.WebhookID, route.Channels):
		case g.queues[route.webhookRef].Status == hook.Disabled:
			skip(route, hook.WasDisabled)
		case route.Verdict == Rejected:
			skip(route, hook.Filtered)
		default:
			owed = append(owed, route)
		}
	}
	return owed, append(binary.AppendUvarint(nil, uint64(len(owed))), skipped...)
}

// Skip is a webhook that has no delivery of an event.
type Skip struct {
	WebhookID string
	Reason    hook.SkipReason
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
	if err := tx.query("SELECT routing FROM events WHERE ref = $1", args{event.Ref}, into(&encoded)); err != nil {
		return Routing{}, err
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
	err := tx.query("SELECT ref, id, EXISTS (SELECT 1 FROM deliveries WHERE event_ref = $2 AND webhook_ref = ref) FROM webhooks WHERE org_id = $1 ORDER BY ref + 0",
		args{event.OrgID, event.Ref}, func(rows cursor) error {
			var ref int64
			var skip Skip
			var hasDelivery bool
			err := rows.Scan(&ref, &skip.WebhookID, &hasDelivery)
			// Webhooks and events draw their refs from one count, under their org's lock.
			if skip.Reason = cmp.Or(reasons[ref], otherwise); ref > event.Ref {
				skip.Reason = hook.CreatedLater
			}
			if delete(reasons, ref); !hasDelivery {
				routing.Skips = append(routing.Skips, skip)
			}
			return err
		})
	routing.DeletedSkips = slices.Sorted(maps.Values(reasons))
	return routing, err
}
