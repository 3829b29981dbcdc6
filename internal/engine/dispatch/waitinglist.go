package dispatch

import "container/list"

// waitingList has the webhooks that are due and have no slot. Orgs take turns, and each org's webhooks
// go in the order in which they came. An entry is only a webhook's ref, so the list can be very long.
//
// The zero value is an empty list.
type waitingList struct {
	// turns has a *waitingOrg for each org. The org that has waited longest for a turn is first.
	turns    list.List
	orgs     map[int64]*waitingOrg
	webhooks map[int64]struct{}
}

type waitingOrg struct {
	id          int64
	webhookRefs []int64
}

// offerResult is the result of offering a slot to a waiting webhook.
type offerResult int

const (
	served     offerResult = iota // The webhook leaves the list.
	orgIsFull                     // The org has its share. It keeps its place, and later orgs go past it.
	nodeIsFull                    // No org can be served.
)

// add does nothing if the webhook is already in the list.
func (w *waitingList) add(orgID, webhookRef int64) {
	if _, isListed := w.webhooks[webhookRef]; isListed {
		return
	}
	if w.webhooks == nil {
		w.webhooks = map[int64]struct{}{}
		w.orgs = map[int64]*waitingOrg{}
	}
	w.webhooks[webhookRef] = struct{}{}

	org := w.orgs[orgID]
	if org == nil {
		org = &waitingOrg{id: orgID}
		w.orgs[orgID] = org
		w.turns.PushBack(org)
	}
	org.webhookRefs = append(org.webhookRefs, webhookRef)
}

func (w *waitingList) hasOrg(orgID int64) bool {
	return w.orgs[orgID] != nil
}

// serve calls offer with the first webhook of each org in turn, until no more can be served.
// offer must not change the list.
func (w *waitingList) serve(offer func(orgID, webhookRef int64) offerResult) {
	turn := w.turns.Front()
	for turn != nil {
		org, _ := turn.Value.(*waitingOrg)
		switch offer(org.id, org.webhookRefs[0]) {
		case nodeIsFull:
			return
		case orgIsFull:
			turn = turn.Next()
		case served:
			turn = w.endTurn(turn, org)
		}
	}
}

// endTurn removes an org's first webhook and sends the org to the back. It returns the next turn.
func (w *waitingList) endTurn(turn *list.Element, org *waitingOrg) *list.Element {
	delete(w.webhooks, org.webhookRefs[0])
	org.webhookRefs = org.webhookRefs[1:]

	next := turn.Next()
	if len(org.webhookRefs) > 0 {
		if next == nil { // The org is already last, so the next turn is its own.
			return turn
		}
		w.turns.MoveToBack(turn)
		return next
	}

	w.turns.Remove(turn)
	delete(w.orgs, org.id)
	if len(w.orgs) == 0 { // A map never shrinks, so this is how its memory is freed.
		w.orgs = nil
		w.webhooks = nil
	}
	return next
}
