package service

import (
	"cmp"
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// TracedEvent is an event, and how it fared at each webhook that it was owed to.
type TracedEvent struct {
	*hook.Event
	Receivers []store.DeliverySummary
}

func trace(tx *store.Tx, events ...*hook.Event) ([]*TracedEvent, error) {
	receivers, err := tx.Receivers(events...)
	traced := make([]*TracedEvent, len(events))
	for i, event := range events {
		traced[i] = &TracedEvent{Event: event, Receivers: receivers[event.Ref]}
	}
	return traced, err
}

// Search returns the feed's events that match, newest first. With an id or an object's id, the operator may search all orgs.
func (s *Feed) Search(ctx context.Context, caller *Caller, search hook.EventSearch) (page hook.PartialPage[TracedEvent], _ error) {
	refusal := caller.requireInOrg(auth.ReadEvents)
	if hook.CodeOf(refusal) == hook.CodeOrgRequired && search.ID+search.Object.ID != "" {
		refusal = nil
	}
	if err := cmp.Or(refusal, search.Check(), hook.CheckShort("q", search.Text)); err != nil {
		return page, err
	}
	search.OrgID, search.Horizon = caller.orgOrAll(), s.options.horizon()
	err := s.options.Store.View(ctx, func(tx *store.Tx) error {
		found, err := tx.Search(&search)
		if err == nil {
			page.HasMore, page.Next = found.HasMore, found.Next
			page.Items, err = trace(tx, found.Items...)
		}
		return err
	})
	return page, err
}

// Story is an event with why each other webhook did not get it.
type Story struct {
	*TracedEvent
	store.Routing
}

// Trace returns the story of one event of the feed. The operator need not name its org, unless several have that id.
func (s *Feed) Trace(ctx context.Context, caller *Caller, id string) (*Story, error) {
	if err := caller.Require(auth.ReadEvents); err != nil {
		return nil, err
	}
	return store.Read(ctx, s.options.Store, func(tx *store.Tx) (*Story, error) {
		found, err := tx.Search(&hook.EventSearch{OrgID: caller.orgOrAll(), EventFilter: hook.EventFilter{ID: cmp.Or(id, " ")}, Horizon: s.options.horizon(), Limit: 1})
		switch {
		case err != nil || len(found.Items) == 0:
			return nil, cmp.Or(err, hook.NotFound("event"))
		case found.HasMore:
			return nil, hook.Errorf(hook.CodeOrgRequired, "several orgs have an event with this id; name one").WithField("Arauto-Org")
		}
		traced, err := trace(tx, found.Items[0])
		if err != nil {
			return nil, err
		}
		story := &Story{TracedEvent: traced[0]}
		story.Routing, err = tx.Routing(story.Event)
		return story, err
	})
}

// ParseTypes reads the types or patterns of a search, which may be none.
func ParseTypes(field string, texts []string) (hook.Patterns, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	return hook.ParsePatterns(field, texts)
}

// History is [Feed.Search] for the events of some types that were accepted before a time.
func (s *Feed) History(ctx context.Context, caller *Caller, types []string, before time.Time, limit int) (hook.Page[TracedEvent], error) {
	patterns, err := ParseTypes("type", types)
	if err = cmp.Or(caller.requireInOrg(auth.ReadEvents), err); err != nil {
		return hook.Page[TracedEvent]{}, err
	}
	found, err := s.Search(ctx, caller, hook.EventSearch{EventFilter: hook.EventFilter{Patterns: patterns}, Past: hook.Position{At: before}, Limit: limit})
	return found.Page, err
}
