package console

import (
	"fmt"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// maxSearchResults is how many orgs a search shows, and how many events in each group.
const maxSearchResults = 10

// searchPage shows everything that matches one text.
type searchPage struct {
	Orgs        []*hook.Org
	Webhooks    []*hook.Webhook
	EventGroups []eventGroup
}

func (searchPage) templateName() string { return "search" }

// eventGroup holds the events that match when the text is used as one filter of the events page.
type eventGroup struct {
	// Filter is the name of that filter's query parameter.
	Filter  string
	Events  []*service.TracedEvent
	HasMore bool
}

func showSearch(v *visit) error {
	var page searchPage
	err := page.search(v, v.form.text("q"))
	if err := v.attachToForm(err); err != nil {
		return err
	}
	return v.render(page)
}

// search fills the page with the results that the visitor may see.
func (p *searchPage) search(v *visit, text string) error {
	if text == "" {
		return nil
	}
	if err := hook.CheckShort("q", text); err != nil {
		return err
	}

	if err := p.findOrgs(v, text); err != nil {
		return err
	}
	if err := p.findWebhooks(v, text); err != nil {
		return err
	}
	return p.findEvents(v, text)
}

func (p *searchPage) findOrgs(v *visit, text string) error {
	if !v.can(auth.ReadInstallation) {
		return nil
	}
	orgs, err := v.Orgs.List(v.ctx, v.caller, hook.OrgQuery{Search: text, Limit: maxSearchResults})
	if err != nil {
		return fmt.Errorf("search orgs: %w", err)
	}
	p.Orgs = orgs.Items
	return nil
}

func (p *searchPage) findWebhooks(v *visit, text string) error {
	if !v.inOrg() || !v.can(auth.ReadWebhooks) {
		return nil
	}
	webhooks, err := v.allWebhooks()
	if err != nil {
		return err
	}

	wanted := hook.Fold(text)
	for _, webhook := range webhooks {
		searchable := []string{webhook.ID, webhook.UID, hook.MaskURL(webhook.URL), webhook.Description}
		if strings.Contains(hook.Fold(strings.Join(searchable, " ")), wanted) {
			p.Webhooks = append(p.Webhooks, webhook)
		}
	}
	return nil
}

func (p *searchPage) findEvents(v *visit, text string) error {
	if !v.can(auth.ReadEvents) {
		return nil
	}

	for _, query := range eventQueries(text, v.inOrg()) {
		// The page tells a visitor without this right that the text search was skipped.
		needsPayloads := query.search.Text != "" || query.search.Tag != ""
		if needsPayloads && !v.can(auth.ReadPayloads) {
			continue
		}
		// A search by tag is audited as a read of payloads. Across orgs, most searches are for an org or an id, so the
		// visitor must ask for this one.
		if query.search.Tag != "" && !v.inOrg() && !v.form.Has("by_tag") {
			continue
		}
		interpreted, err := v.Feed.Interpret(v.ctx, v.caller, query.search.EventFilter)
		if err != nil {
			return fmt.Errorf("interpret the search by %s: %w", query.filter, err)
		}
		query.search.EventFilter = interpreted
		found, err := v.searchEvents(query.search, maxSearchResults)
		if err != nil {
			return fmt.Errorf("search events by %s: %w", query.filter, err)
		}
		// When the script continues a text search, the script needs the group even if the group is empty.
		isResumed := query.filter == "text" && v.form.Has(resumeParameter)
		if len(found.Items) == 0 && !found.HasMore && !isResumed {
			continue
		}
		if query.filter == "text" {
			setPagerByPosition(v, found)
		}
		p.EventGroups = append(p.EventGroups, eventGroup{Filter: query.filter, Events: found.Items, HasMore: found.HasMore})
	}
	return nil
}

// eventQuery is one way to look for a text in events.
type eventQuery struct {
	filter string
	search hook.EventSearch
}

// eventQueries returns the ways to look for a text in events.
func eventQueries(text string, inOrg bool) []eventQuery {
	queries := []eventQuery{
		{"event", hook.EventSearch{EventFilter: hook.EventFilter{ID: text}}},
		{"object_id", hook.EventSearch{EventFilter: hook.EventFilter{Object: hook.Object{ID: text}}}},
	}
	if hook.CheckTag("tag", text) == nil {
		queries = append(queries, eventQuery{"tag", hook.EventSearch{EventFilter: hook.EventFilter{Tag: text}}})
	}
	// Only event ids, object ids and tags are indexed across orgs.
	if !inOrg {
		return queries
	}

	patterns, err := hook.ParsePatterns("type", []string{text})
	isPattern := err == nil
	if isPattern {
		queries = append(queries, eventQuery{"type", hook.EventSearch{EventFilter: hook.EventFilter{Patterns: patterns}}})
	}
	return append(queries, eventQuery{"text", hook.EventSearch{Text: text}})
}
