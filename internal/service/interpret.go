package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Interpret corrects a filter that a person typed. It accepts "#1042" or "order 1042" for an object, and an event type
// in any letter case. It does not change a part of the filter that already matches an event.
// Only forms for people call Interpret, because a program must get exactly the filter that it sent.
func (s *Feed) Interpret(ctx context.Context, caller *Caller, typed hook.EventFilter) (hook.EventFilter, error) {
	if err := caller.Require(auth.SignedIn); err != nil {
		return hook.EventFilter{}, err
	}
	objects := objectsMeantBy(typed.Object)
	hasTypes := caller.Org != nil && len(typed.Patterns) > 0
	// The result reveals which events exist, so it depends only on the events that the caller may see.
	seesDeliveries := caller.Org != nil && caller.Can(auth.ReadWebhooks)
	seesEvents := caller.Can(auth.ReadEvents) || seesDeliveries
	if !seesEvents || (len(objects) == 0 && !hasTypes) {
		return typed, nil
	}
	if err := typed.Check(); err != nil {
		return hook.EventFilter{}, err
	}

	return engine.Read(ctx, s.options.DB, func(tx *store.Tx) (hook.EventFilter, error) {
		events := visibleEvents{scope: tx.In(caller.orgOrAll()), onlyWithDeliveries: !caller.Can(auth.ReadEvents)}
		meant := typed
		if len(objects) > 0 {
			object, err := firstKnownObject(events, append([]hook.Object{typed.Object}, objects...))
			if err != nil {
				return hook.EventFilter{}, fmt.Errorf("look for the object: %w", err)
			}
			meant.Object = object
		}
		if hasTypes {
			types, err := events.typesFor(typed.Patterns)
			if err != nil {
				return hook.EventFilter{}, fmt.Errorf("list the org's event types: %w", err)
			}
			meant.Patterns = patternsMeantBy(typed.Patterns, types)
		}
		return meant, nil
	})
}

// visibleEvents is the events that a caller may know of.
type visibleEvents struct {
	scope store.Scope
	// onlyWithDeliveries is true for a caller who sees events only in the lists of deliveries.
	onlyWithDeliveries bool
}

// has reports whether any of the events matches the given filter.
func (e visibleEvents) has(filter hook.EventFilter) (bool, error) {
	if e.onlyWithDeliveries {
		page, err := e.scope.Deliveries().Log(&hook.LogQuery{Events: filter, Limit: 1})
		if err != nil {
			return false, err
		}
		return len(page.Items) > 0, nil
	}

	page, err := e.scope.Events().Search(&hook.EventSearch{EventFilter: filter, Limit: 1})
	if err != nil {
		return false, err
	}
	return len(page.Items) > 0, nil
}

// maxCheckedTypes bounds the number of event types for which [visibleEvents.typesFor] looks for a delivery.
const maxCheckedTypes = 50

// typesFor returns the event types that [patternsMeantBy] needs to correct the given patterns.
func (e visibleEvents) typesFor(typed hook.Patterns) ([]string, error) {
	types, err := e.scope.Events().Types()
	if err != nil {
		return nil, err
	}
	if !e.onlyWithDeliveries {
		return types, nil
	}

	// Each type costs a query, so skip a pattern whose letter case makes no difference.
	var candidates hook.Patterns
	for _, pattern := range typed {
		matches := typesInAnyCase(pattern, types)
		if slices.ContainsFunc(matches, func(match hook.Pattern) bool { return !pattern.Match(string(match)) }) {
			candidates = append(candidates, matches...)
		}
		if len(candidates) > maxCheckedTypes {
			return nil, nil // With only some of its types, a corrected pattern would hide deliveries.
		}
	}

	var visible []string
	for _, candidate := range candidates {
		found, err := e.has(hook.EventFilter{Patterns: hook.Patterns{candidate}})
		if err != nil {
			return nil, err
		}
		if found {
			visible = append(visible, string(candidate))
		}
	}
	return visible, nil
}

// objectsMeantBy returns the other objects that a typed id may stand for, the likeliest first.
// The console writes an object as "order 1042", and the command line as "order:1042".
func objectsMeantBy(typed hook.Object) []hook.Object {
	var objects []hook.Object
	if id, hasSign := strings.CutPrefix(typed.ID, "#"); hasSign && id != "" {
		objects = append(objects, hook.Object{Type: typed.Type, ID: id})
	}

	end := strings.IndexAny(typed.ID, " :#")
	if typed.Type != "" || end <= 0 {
		return objects
	}
	objectType := typed.ID[:end]
	id := strings.TrimLeft(typed.ID[end:], " :#")
	if id == "" {
		return objects
	}
	return append(objects, hook.Object{Type: objectType, ID: id}, hook.Object{Type: strings.ToLower(objectType), ID: id})
}

// firstKnownObject returns the first of the given objects that has an event. If none has, it returns objects[0].
func firstKnownObject(events visibleEvents, objects []hook.Object) (hook.Object, error) {
	for _, object := range objects {
		found, err := events.has(hook.EventFilter{Object: object})
		if err != nil {
			return hook.Object{}, err
		}
		if found {
			return object, nil
		}
	}
	return objects[0], nil
}

// patternsMeantBy corrects the letter case of patterns. If a pattern matches none of the given types,
// it is replaced by the types that it matches case-insensitively.
func patternsMeantBy(typed hook.Patterns, types []string) hook.Patterns {
	var meant hook.Patterns
	for _, pattern := range typed {
		var others hook.Patterns
		if !slices.ContainsFunc(types, pattern.Match) {
			others = typesInAnyCase(pattern, types)
		}
		if len(others) == 0 || len(meant)+len(others) > hook.MaxPatterns {
			others = hook.Patterns{pattern}
		}
		meant = append(meant, others...)
	}
	return meant
}

func typesInAnyCase(pattern hook.Pattern, types []string) hook.Patterns {
	lowered := hook.Pattern(strings.ToLower(string(pattern)))
	var matches hook.Patterns
	for _, eventType := range types {
		if lowered.Match(strings.ToLower(eventType)) {
			matches = append(matches, hook.Pattern(eventType))
		}
	}
	return matches
}
