package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Publication is events to be stored in order, all or none.
type Publication struct {
	// Events are normalized, and belong to the store from here on.
	Events []hook.Event
	// APIVersion is for the events that have none.
	APIVersion string
	Claim      *Claim
	// Vetoes refuse the events at some indexes, unless those are stored already.
	Vetoes map[int]error
	// Batch has errors name the event at fault, as events[i].
	Batch bool
}

type publishing struct {
	ticket
	Publication
	ctx      context.Context
	orgIDs   []int64
	notes    []eventNotes     // for each event
	sieves   map[int64]*sieve // that the writer has handed back, by org
	weight   int
	receipts []hook.Receipt
}

type eventNotes struct {
	named    bool // by the publisher
	verdicts verdicts
}

// Publish stores events and the deliveries that they are owed, and returns once they are on disk.
func (s *Store) Publish(ctx context.Context, publication Publication) ([]hook.Receipt, error) {
	p := &publishing{Publication: publication, ctx: ctx, notes: make([]eventNotes, len(publication.Events))}
	for i := range p.Events {
		event := &p.Events[i]
		// Ids are given now so that a second try after a doubtful commit finds the first.
		if p.notes[i].named = event.ID != ""; !p.notes[i].named {
			event.ID = hook.NewEventID()
		}
		if !slices.Contains(p.orgIDs, event.OrgID) {
			p.orgIDs = append(p.orgIDs, event.OrgID)
		}
		p.weight += len(event.Data) + eventWeight
	}
	if len(p.orgIDs) == 1 {
		s.floods.add(p.orgIDs[0], p.weight)
	}
	c := s.committerFor(p.orgIDs[0])
	for {
		if err := p.judge(&s.sieves); err != nil {
			return nil, err
		}
		p.done, p.err = make(chan struct{}), nil
		if err := c.submit(func() bool { return c.line.join(p) }); err != nil {
			return nil, err
		}
		if err := p.wait(ctx); err == nil {
			return p.receipts, nil
		} else if !errors.Is(err, errUnjudged) {
			return nil, err
		}
	}
}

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

// intake is the publishing half of a group.
type intake struct {
	*group
	// known holds the stored or accepted events that a publish might repeat.
	known      map[eventKey]*hook.Event
	answers    answerSet
	newAnswers []*answerRow
	accepted   []*hook.Event
	verdicts   []verdicts // for each accepted event
	owed       int
}

func (g *group) publish() error {
	if len(g.publishings) == 0 {
		return nil
	}
	in := &intake{group: g, known: map[eventKey]*hook.Event{}}
	if err := in.readPrecedents(); err != nil {
		return err
	}
	for _, p := range g.publishings {
		p.err = in.admit(p)
	}
	return in.write()
}

// readPrecedents finds the events and the answers that these publishes may repeat.
func (in *intake) readPrecedents() (err error) {
	var claims []*Claim
	var named []args
	for _, p := range in.publishings {
		if p.Claim != nil {
			claims = append(claims, p.Claim)
		}
		for i := range p.Events {
			if p.notes[i].named || p.doubtful {
				named = append(named, args{p.Events[i].ID, p.Events[i].OrgID})
			}
		}
	}
	if in.answers, err = in.tx.findAnswers(claims...); err != nil {
		return err
	}
	stored, err := events.findEach(in.tx, "/*, each*/ WHERE id = $1 AND org_id = $2", named)
	for _, event := range stored {
		in.known[eventKey{event.OrgID, event.ID}] = event
	}
	return err
}

// admit accepts all of a publication's events, or changes nothing and says why not.
func (in *intake) admit(p *publishing) (err error) {
	if err := p.ctx.Err(); err != nil {
		return unavailable(err)
	}
	if p.Claim != nil && in.answers[p.Claim.Digest] != nil {
		p.receipts, err = openAnswer[[]hook.Receipt](in.tx, p.Claim, in.answers[p.Claim.Digest])
		return err
	}
	if err := in.checkJudged(p); err != nil {
		return err
	}
	if err := in.check(p); err != nil {
		return err
	}
	p.receipts = make([]hook.Receipt, len(p.Events))
	for i := range p.Events {
		event := in.known[eventKey{p.Events[i].OrgID, p.Events[i].ID}]
		if event == nil {
			event = in.accept(p.Events[i], p.APIVersion)
			in.verdicts = append(in.verdicts, p.notes[i].verdicts)
		}
		if p.notes[i].named {
			in.known[eventKey{event.OrgID, event.ID}] = event
		}
		p.receipts[i] = event.Receipt()
	}
	if p.Claim == nil {
		return nil
	}
	answer, err := sealAnswer(in.tx, p.Claim, p.receipts)
	in.answers[p.Claim.Digest], in.newAnswers = answer, append(in.newAnswers, answer)
	return err
}

func (in *intake) check(p *publishing) error {
	owed := 0
	earlier := map[eventKey]*hook.Event{}
	for i := range p.Events {
		event := &p.Events[i]
		if !in.counters[event.OrgID].isLive() {
			return p.refuse(i, hook.NotFound("org"))
		}
		key := eventKey{event.OrgID, event.ID}
		if precedent := cmp.Or(in.known[key], earlier[key]); precedent != nil {
			if !event.Repeats(precedent) {
				return p.refuse(i, hook.Refuse(hook.CodeEventConflict, "a different event has this id").At("id"))
			}
			continue
		}
		if veto := p.Vetoes[i]; veto != nil {
			return p.refuse(i, veto)
		}
		if p.notes[i].named {
			earlier[key] = event
		}
		in.eachSubscriber(event, p.notes[i].verdicts, func(*subscription, *openQueue) { owed++ })
	}
	if owed > hook.MaxBatchDeliveries {
		return hook.Refuse(hook.CodeLimitExceeded, "would make %d deliveries; the limit for one batch is %d", owed, hook.MaxBatchDeliveries).At("events")
	}
	in.owed += owed
	return nil
}

func (in *intake) eachSubscriber(event *hook.Event, passes verdicts, visit func(*subscription, *openQueue)) {
	for _, subscription := range in.subscriptions.byOrg[event.OrgID].to(event.Type) {
		if queue := in.queues[subscription.webhookRef]; queue.Status != hook.Disabled && (subscription.filter == "" || passes[subscription.filter]) {
			visit(subscription, queue)
		}
	}
}

// accept gives a copy of the event its place in the feed. The original stays as published, for a second try.
func (in *intake) accept(event hook.Event, apiVersion string) *hook.Event {
	counter := in.counters[event.OrgID]
	counter.lastAcceptedAt = hook.Latest(in.tx.now, counter.lastAcceptedAt.Add(time.Microsecond))
	event.AcceptedAt, event.APIVersion = counter.lastAcceptedAt, cmp.Or(event.APIVersion, apiVersion)
	if event.CreatedAt.IsZero() {
		event.CreatedAt = in.tx.now
	}
	in.accepted = append(in.accepted, &event)
	return &event
}

func (in *intake) write() error {
	ids := in.ids // events and deliveries are numbered apart, so they can share one draw
	owed := make([]*hook.Delivery, 0, in.owed)
	orgIDs := make([]int64, len(in.accepted))
	for i, event := range in.accepted {
		event.Ref, orgIDs[i] = ids[i], event.OrgID
		in.eachSubscriber(event, in.verdicts[i], func(subscription *subscription, queue *openQueue) {
			delivery := queue.Append(ids[len(owed)], event, subscription.ordering, in.tx.now)
			queue.fresh = append(queue.fresh, Job{Delivery: delivery, Event: event})
			owed = append(owed, &delivery)
			in.lanes.add(&delivery)
		})
	}
	in.tx.commit.PublishedIn, in.tx.commit.Accepted = distinct(orgIDs), len(in.accepted)
	grown := make([]*orgCounter, len(in.tx.commit.PublishedIn))
	for i, orgID := range in.tx.commit.PublishedIn {
		grown[i] = in.counters[orgID]
	}

	if err := events.insert(in.tx, in.accepted...); err != nil {
		return err
	}
	if err := deliveries.insert(in.tx, owed...); err != nil {
		return err
	}
	if err := orgCounters.update(in.tx, grown...); err != nil {
		return err
	}
	return in.tx.saveAnswers(in.newAnswers...)
}
