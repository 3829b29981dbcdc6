package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An erasure also covers the messages that are kept from queues, which would otherwise become events after it.
//
// A rejected message is deleted. A postponed one is replaced by an erased event with its id. So if another node has
// already read the message, or the broker delivers it again, its publish is a repeat and stores nothing.
//
// An erase job covers the messages before the events. Until it has, its orgs' messages stay where they are: see
// [Tx.OrgsBeingErased]. Otherwise a message could become an event too late for the job to cover it.

// MessageStep is some kept messages that a job erases in one transaction.
type MessageStep struct {
	// OrgID is the org whose lock the step needs.
	OrgID  int64
	places []messagePlace
}

// MessagePlan is what an erase job matches in one page of kept messages.
type MessagePlan struct {
	Steps   []MessageStep
	Matched int
	// LastID is the id of the page's last message, or 0 if no message was left.
	LastID int64
}

// PlanMessages examines the next page of the kept messages that an erase job covers. It takes no lock.
func (tx *Tx) PlanMessages(job *hook.Job, afterID int64) (*MessagePlan, error) {
	plan := new(MessagePlan)
	if job.Filter.WebhookID != "" || job.Filter.Status != "" {
		return plan, nil // These select by delivery, and a message has none.
	}
	places, err := tx.nextMessages(job, afterID)
	if err != nil {
		return nil, fmt.Errorf("list kept messages: %w", err)
	}
	for _, place := range places {
		plan.LastID = place.id
		kept, err := tx.readMessage(place)
		if hook.CodeOf(err) == hook.CodeNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		isMatch, err := tx.messageMatches(kept, job.OrgID, &job.Filter.EventFilter)
		if err != nil {
			return nil, err
		}
		if isMatch {
			plan.add(cmp.Or(kept.orgID, job.OrgID), place)
		}
	}
	return plan, nil
}

func (p *MessagePlan) add(orgID int64, place messagePlace) {
	p.Matched++
	i := slices.IndexFunc(p.Steps, func(step MessageStep) bool { return step.OrgID == orgID })
	if i < 0 {
		i = len(p.Steps)
		p.Steps = append(p.Steps, MessageStep{OrgID: orgID})
	}
	p.Steps[i].places = append(p.Steps[i].places, place)
}

// nextMessages returns a page of the messages that were kept before a job began, in order of id.
func (tx *Tx) nextMessages(job *hook.Job, afterID int64) ([]messagePlace, error) {
	beforeID := cmp.Or(job.ID, math.MaxInt64) // A count comes before the job has an id.
	var places []messagePlace
	for _, table := range []string{postponedMessages.name, rejectedMessages.name} {
		const inRange = "id > $1 AND id < $2 ORDER BY id LIMIT $3"
		if job.OrgID == NoOrg {
			found, err := tx.findMessages(table, inRange, afterID, beforeID, messagesInPage)
			if err != nil {
				return nil, err
			}
			places = append(places, found...)
			continue
		}
		// A message that was rejected because its org did not exist yet has no org's id, but may name this org.
		for _, orgID := range []int64{job.OrgID, NoOrg} {
			found, err := tx.findMessages(table, "org_id = $4 AND "+inRange, afterID, beforeID, messagesInPage, orgID)
			if err != nil {
				return nil, err
			}
			places = append(places, found...)
		}
	}
	slices.SortFunc(places, func(a, b messagePlace) int { return cmp.Compare(a.id, b.id) })
	return firstPage(places), nil
}

// messageMatches reports whether a filter selects the event that a message would become in an org, or with [NoOrg]
// in any. The time at which the message was kept stands for the event's time of acceptance.
func (tx *Tx) messageMatches(kept *keptMessage, orgID int64, filter *hook.EventFilter) (bool, error) {
	for _, part := range intake.Read(kept.message) {
		event := hook.Event{ID: part.EventID(), Type: part.Event.Type, AcceptedAt: kept.keptAt}
		event.Channels = part.Event.Channels
		if part.Event.Object != nil {
			event.Object = *part.Event.Object
		}
		if !filter.Selects(&event) {
			continue
		}
		if orgID == NoOrg || kept.orgID == orgID {
			return true, nil
		}
		named, err := tx.orgIDNamed(*part.Event.Org)
		if err != nil {
			return false, err
		}
		if named == orgID {
			return true, nil
		}
	}
	return false, nil
}

// TakeMessageStep erases a step's messages, and returns how many were still there. It needs the lock of the step's org.
func (tx *Tx) TakeMessageStep(job *hook.Job, step *MessageStep, apiVersion string) (done int, _ error) {
	for _, place := range step.places {
		kept, err := tx.readMessage(place)
		if hook.CodeOf(err) == hook.CodeNotFound {
			continue
		}
		if err != nil {
			return 0, err
		}
		if err := tx.eraseLateEvents(job, step.OrgID, kept); err != nil {
			return 0, err
		}
		if err := tx.eraseMessage(kept, apiVersion); err != nil {
			return 0, err
		}
		done++
	}
	return done, nil
}

// eraseLateEvents erases what a message became, if its publish was under way when the job began.
func (tx *Tx) eraseLateEvents(job *hook.Job, orgID int64, kept *keptMessage) error {
	filter := job.Filter.EventFilter
	filter.Period = hook.Period{} // The message's own time has matched.
	for _, part := range intake.Read(kept.message) {
		late, err := eventHeads.find(tx, "WHERE id = $1 AND org_id = $2", part.EventID(), orgID)
		if err != nil {
			return err
		}
		if len(late) == 0 || late[0].Ref < job.ID || !filter.Selects(&late[0].Event) {
			continue
		}
		if _, err := tx.Erase(orgID, late[0].ID); err != nil {
			return err
		}
	}
	return nil
}

// EraseMessages erases the kept messages that would become one of an org's events, and reports whether there were any.
// It needs the org's lock. An event that exists already is left to [Tx.Erase].
func (tx *Tx) EraseMessages(orgID int64, eventID, apiVersion string) (found bool, _ error) {
	var places []messagePlace
	for _, table := range []string{postponedMessages.name, rejectedMessages.name} {
		some, err := tx.findMessages(table, "event_id = $1 AND org_id IN (0, $2)", eventID, orgID)
		if err != nil {
			return false, fmt.Errorf("list %s: %w", table, err)
		}
		places = append(places, some...)
	}
	for _, place := range places {
		kept, err := tx.readMessage(place)
		if hook.CodeOf(err) == hook.CodeNotFound {
			continue
		}
		if err != nil {
			return false, err
		}
		isMatch, err := tx.messageMatches(kept, orgID, &hook.EventFilter{ID: eventID})
		if err != nil {
			return false, err
		}
		if !isMatch {
			continue
		}
		if err := tx.eraseMessage(kept, apiVersion); err != nil {
			return false, err
		}
		found = true
	}
	return found, nil
}

func (tx *Tx) eraseMessage(kept *keptMessage, apiVersion string) error {
	tx.erased = true
	if err := tx.exec("DELETE FROM "+kept.table+" WHERE id = $1", kept.id); err != nil {
		return fmt.Errorf("delete message %d: %w", kept.id, err)
	}
	if kept.table != postponedMessages.name {
		return nil
	}
	for _, part := range intake.Read(kept.message) {
		event, invalid := part.Event.Normalized()
		if part.Err != nil || invalid != nil {
			continue // It can never be published.
		}
		event.OrgID = kept.orgID
		if err := tx.insertErased(event, apiVersion); err != nil {
			return fmt.Errorf("store message %d as an erased event: %w", kept.id, err)
		}
	}
	return nil
}

// insertErased stores an event without its data and with no deliveries, unless its org has one with that id.
func (tx *Tx) insertErased(event hook.Event, apiVersion string) error {
	existing, err := eventHeads.find(tx, "WHERE id = $1 AND org_id = $2", event.ID, event.OrgID)
	if err != nil || len(existing) > 0 {
		return err
	}
	counters, err := tx.lockOrgs([]int64{event.OrgID})
	if err != nil {
		return err
	}
	refs, err := tx.nextIDs(1)
	if err != nil {
		return err
	}
	event.Ref = refs[0]
	event.Erased = true
	placer := group{tx: tx, counters: counters}
	row := placer.place(eventRow{Event: event, storedData: []byte("null")}, apiVersion)
	if err := events.insert(tx, row); err != nil {
		return err
	}
	tx.commit.PublishedIn = []int64{event.OrgID}
	return orgCounters.update(tx, counters[event.OrgID])
}

// OrgSet is some orgs. If it holds [NoOrg], it is all of them.
type OrgSet []int64

// Has reports whether an org is in the set.
func (s OrgSet) Has(orgID int64) bool { return slices.Contains(s, orgID) || slices.Contains(s, NoOrg) }

// OrgsBeingErased returns the orgs whose kept messages an erase job has yet to cover.
func (tx *Tx) OrgsBeingErased() (OrgSet, error) {
	var orgIDs []int64
	err := tx.query("SELECT org_id FROM jobs WHERE ended_at = 0 AND action = $1 AND at_org_id = 0",
		args{string(hook.EraseJob)}, onto(&orgIDs))
	return orgIDs, err
}
