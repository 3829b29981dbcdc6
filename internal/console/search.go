package console

import (
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// finding is the events that a text finds when it is taken as one of the list's filters.
type finding struct {
	Filter string
	hook.PartialPage[service.TracedEvent]
}

type searchResults struct {
	Orgs     []*hook.Org
	Webhooks []*hook.Webhook
	Findings []finding
	// OrgNames are set in a search across orgs.
	OrgNames map[int64]string
}

func showSearch(v *visit) error {
	var results searchResults
	if text := v.form.text("q"); text != "" {
		err := hook.CheckShort("q", text)
		for _, search := range []func(*visit, string) error{results.findOrgs, results.findWebhooks, results.findEvents} {
			if err == nil {
				err = search(v, text)
			}
		}
		if err := v.note(err); err != nil {
			return err
		}
	}
	return v.render("search", results)
}

const foundOfEach = 10

func (r *searchResults) findOrgs(v *visit, text string) error {
	if !v.can(auth.Operate) {
		return nil
	}
	found, err := v.Orgs.List(v.ctx, v.caller, hook.OrgQuery{Search: text, Limit: foundOfEach})
	r.Orgs = found.Items
	return err
}

func (r *searchResults) findWebhooks(v *visit, text string) error {
	if v.caller.Org == nil || !v.can(auth.ReadWebhooks) {
		return nil
	}
	found, err := v.Webhooks.List(v.ctx, v.caller, hook.WebhookFilter{}, 0, hook.MaxWebhooksPerOrg)
	r.Webhooks = slices.DeleteFunc(found.Items, func(w *hook.Webhook) bool {
		return !strings.Contains(hook.Fold(w.ID+" "+w.UID+" "+hook.MaskURL(w.URL)+" "+w.Description), hook.Fold(text))
	})
	return err
}

// findEvents looks across orgs only by what has an index there.
func (r *searchResults) findEvents(v *visit, text string) error {
	if !v.can(auth.ReadEvents) {
		return nil
	}
	patterns, notAType := hook.ParsePatterns("type", []string{text})
	var orgIDs []int64
	for _, way := range []struct {
		filter  string
		applies bool
		search  hook.EventSearch
	}{
		{"event", true, hook.EventSearch{EventFilter: hook.EventFilter{ID: text}}},
		{"object_id", true, hook.EventSearch{EventFilter: hook.EventFilter{Object: hook.Object{ID: text}}}},
		{"type", v.caller.Org != nil && notAType == nil, hook.EventSearch{EventFilter: hook.EventFilter{Patterns: patterns}}},
		{"text", v.caller.Org != nil, hook.EventSearch{Text: text}},
	} {
		if way.search.Limit = foundOfEach; !way.applies {
			continue
		}
		found, err := v.Feed.Search(v.ctx, v.caller, way.search)
		if err != nil {
			return err
		}
		if len(found.Items) > 0 || found.HasMore {
			r.Findings = append(r.Findings, finding{way.filter, found})
		}
		for _, event := range found.Items {
			orgIDs = append(orgIDs, event.OrgID)
		}
	}
	r.OrgNames = v.orgNames(orgIDs)
	return nil
}
