package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Publication is events to be stored in order, all or none.
type Publication struct {
	// Events are normalized. Their data must not be changed from here on.
	Events []hook.Event
	// APIVersion is for the events that have none.
	APIVersion string
	Claim      *Claim
	// NewID names the events that have no id. It is [hook.NewEventID] if nil.
	NewID func() string
	// Batch has errors name the event at fault, as events[i].
	Batch bool
	// Route gives the verdict of each subscription to a new event's type, or refuses the publication.
	// It runs under the org's lock while other orgs wait, so it must be quick. Nil passes them all.
	Route func(index int, current *Subscriptions) ([]Route, error)
}

type publishing struct {
	waiter
	Publication
	ctx      context.Context
	events   []eventRow
	receipts []hook.Receipt
}

// Publish stores events and the deliveries that they are owed, and returns once they are on disk.
func (s *Store) Publish(ctx context.Context, publication Publication) ([]hook.Receipt, error) {
	if publication.NewID == nil {
		publication.NewID = hook.NewEventID
	}
	p := &publishing{Publication: publication, ctx: ctx, events: make([]eventRow, len(publication.Events))}
	for i, event := range publication.Events {
		// Ids are given now so that a second try, after a commit whose answer was lost, finds the first.
		if event.ID == "" {
			event.ID = publication.NewID()
		}
		p.events[i] = eventRow{Event: event, storedData: compress(append(slices.Clip(event.Data), event.Variants...))}
	}
	c := s.committerFor(p.events[0].OrgID)
	if err := c.await(ctx, &p.waiter, func() { c.publishings = append(c.publishings, p) }); err != nil {
		return nil, err
	}
	return p.receipts, nil
}

// isNamed reports whether the publisher chose an event's id, so that it may be a repeat.
func (p *publishing) isNamed(index int) bool { return p.Events[index].ID != "" }

func (p *publishing) refuse(index int, err error) error {
	if p.Batch {
		return hook.Within(fmt.Sprintf("events[%d]", index), err)
	}
	return err
}

type eventKey struct {
	orgID int64
	id    string
}

func keyOf(event *eventRow) eventKey { return eventKey{event.OrgID, event.ID} }

var selectEventsByID = bulk{
	sqlite:   events.selectSQL + "WHERE id = ? AND org_id = ?",
	postgres: events.selectSQL + "JOIN unnest($1::text[], $2::bigint[]) AS given (id, org_id) USING (id, org_id)",
}

// readPrecedents finds the events and the answers that the publishes may repeat.
func (g *group) readPrecedents() (err error) {
	var claims []*Claim
	var named []args
	for _, p := range g.publishings {
		if p.Claim != nil {
			claims = append(claims, p.Claim)
		}
		for i := range p.events {
			if p.isNamed(i) || p.mayBeStored {
				named = append(named, args{p.events[i].ID, p.events[i].OrgID})
			}
		}
	}
	if g.answers, err = g.tx.lookUp(claims...); err != nil {
		return err
	}
	g.named = map[eventKey]*eventRow{}
	return g.tx.bulk(selectEventsByID, named, func(rows cursor) error {
		event := new(eventRow)
		err := rows.Scan(events.fields(event)...)
		g.named[keyOf(event)] = event
		return err
	})
}

// accepted is a new event with the subscriptions that it is owed to.
type accepted struct {
	*eventRow
	routed
}

// routed has the routes of a new event that get a delivery, and those whose filter's failure raises an alert.
type routed struct {
	owedTo, failed []Route
}

func (g *group) publish() error {
	var all []accepted
	for _, p := range g.publishings {
		var some []accepted
		if some, p.err = g.admit(p); p.err == nil {
			all = append(all, some...)
		}
	}
	if err := g.insert(all); err != nil {
		return err
	}

	failures := FilterFailures{}
	for _, event := range all {
		for _, route := range event.failed {
			failures.Add(event.OrgID, route.webhookRef, route.WebhookID, route.Note)
		}
	}
	return g.tx.RaiseFilterAlerts(failures)
}

// admit accepts all of a publication's new events, or changes nothing and says why not.
func (g *group) admit(p *publishing) (fresh []accepted, err error) {
	if err := p.ctx.Err(); err != nil {
		return nil, classify(err)
	}
	if answer := g.answers.under(p.Claim); answer != nil {
		p.receipts, err = openAnswer[[]hook.Receipt](g.tx, p.Claim, answer)
		for i := range p.receipts {
			p.receipts[i].IsRepeat = true
		}
		return nil, err
	}
	routings, err := g.route(p)
	if err != nil {
		return nil, err
	}
	p.receipts = make([]hook.Receipt, len(p.events))
	for i := range p.events {
		event := g.named[keyOf(&p.events[i])]
		if event == nil {
			event = g.place(p.events[i], p.APIVersion)
			fresh = append(fresh, accepted{event, routings[i]})
		}
		if p.isNamed(i) {
			g.named[keyOf(event)] = event
		}
		p.receipts[i] = event.Receipt()
	}
	switch {
	case p.Claim == nil:
	case !p.Batch && len(fresh) == 1 && p.Claim.OrgID == fresh[0].OrgID:
		g.answers.keepWith(fresh[0].eventRow, p.Claim)
	default:
		g.answers.add(sealAnswer(g.tx, p.Claim, p.receipts))
	}
	return fresh, nil
}

// route checks a publication, and returns where each new event goes.
func (g *group) route(p *publishing) ([]routed, error) {
	routings, owed := make([]routed, len(p.events)), 0
	earlier := map[eventKey]*eventRow{}
	for i := range p.events {
		event := &p.events[i]
		if !g.counters[event.OrgID].isLive() {
			return nil, p.refuse(i, hook.NotFound("org"))
		}
		if precedent := cmp.Or(g.named[keyOf(event)], earlier[keyOf(event)]); precedent != nil {
			stored, err := precedent.withData()
			isOwnFirstTry := p.mayBeStored && event.UID != "" && bytes.Equal(event.Data, stored.Data)
			if err != nil || !event.Repeats(stored) && !isOwnFirstTry {
				return nil, p.refuse(i, cmp.Or(err, conflictOf(event)))
			}
			continue
		}
		if p.isNamed(i) {
			earlier[keyOf(event)] = event
		}
		routes, err := p.routesOf(i, g.subscriptions[event.OrgID])
		if err != nil {
			return nil, p.refuse(i, err)
		}
		routings[i].owedTo, routings[i].failed = g.sortOut(event, routes)
		owed += len(routings[i].owedTo)
	}
	if orgID := p.events[0].OrgID; owed >= len(p.events)+wideFanOut && !slices.ContainsFunc(p.Events, func(e hook.Event) bool { return e.OrgID != orgID }) {
		g.committer.store.Isolate(orgID)
	}
	if owed > hook.MaxBatchDeliveries {
		return nil, hook.Errorf(hook.CodeLimitExceeded, "would make %d deliveries; the limit for one batch is %d", owed, hook.MaxBatchDeliveries).WithField("events")
	}
	return routings, nil
}

func (p *publishing) routesOf(index int, current *Subscriptions) (routes []Route, _ error) {
	if p.Route != nil {
		return p.Route(index, current)
	}
	for _, subscription := range current.To(p.events[index].Type) {
		routes = append(routes, Route{Subscription: subscription})
	}
	return routes, nil
}

func conflictOf(event *eventRow) error {
	if event.UID != "" {
		return hook.Errorf(hook.CodeEventConflict, "an event has this uid already").WithField("uid")
	}
	return hook.Errorf(hook.CodeEventConflict, "a different event has this id").WithField("id")
}

// place gives a copy of the event its place in the feed. The original stays as published, for a second try.
func (g *group) place(event eventRow, apiVersion string) *eventRow {
	g.counters[event.OrgID].accept(&event.Event, g.tx.now)
	event.APIVersion = cmp.Or(event.APIVersion, apiVersion)
	if event.CreatedAt.IsZero() {
		event.CreatedAt = g.tx.now
	}
	return &event
}

func (g *group) insert(fresh []accepted) error {
	rows, orgIDs := make([]*eventRow, len(fresh)), make([]int64, len(fresh))
	var owed []*hook.Delivery
	for i, event := range fresh {
		// Events and deliveries are numbered apart, so they can share one draw of ids.
		event.Ref, rows[i], orgIDs[i] = g.ids[i], event.eventRow, event.OrgID
		sent := event.Event // without the stored form, which a waiting task need not keep in memory
		if sent.Size() > MaxTaskData {
			sent.Data, sent.Variants = nil, nil
		}
		for _, subscription := range event.owedTo {
			queue := g.queues[subscription.webhookRef]
			delivery := queue.Append(g.ids[len(owed)], &sent, subscription.ordering, g.tx.now)
			queue.fresh = append(queue.fresh, Task{Delivery: delivery, Event: &sent})
			owed = append(owed, &delivery)
			g.lanes.add(&delivery)
		}
	}
	g.tx.commit.PublishedIn, g.tx.commit.Accepted = distinct(orgIDs), len(fresh)
	grown := make([]*orgCounter, len(g.tx.commit.PublishedIn))
	for i, orgID := range g.tx.commit.PublishedIn {
		grown[i] = g.counters[orgID]
	}
	return cmp.Or(events.insert(g.tx, rows...), deliveries.insert(g.tx, owed...), orgCounters.update(g.tx, grown...), g.tx.saveAnswers(g.answers.added...))
}
