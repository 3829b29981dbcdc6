package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Holds, jobs and audit entries store ids. The functions in this file give a template the names and the links.
// A name only helps the reader, so if it cannot be read, the page shows the id instead of an error.

// link names something, for the template "link". Its address is empty if the thing has no page.
type link struct {
	Text    string
	Address string
}

// names remembers what one page has looked up. A nil org could not be read.
type names struct {
	orgs     map[int64]*hook.Org
	webhooks map[webhookKey]link
}

type webhookKey struct {
	orgID int64
	id    string
}

func newNames() names {
	return names{orgs: map[int64]*hook.Org{}, webhooks: map[webhookKey]link{}}
}

// org returns nil if the org has been deleted, or if the visitor may not read it.
func (p *view) org(id int64) *hook.Org {
	if p.Org != nil && p.Org.ID == id {
		return p.Org
	}
	org, isKnown := p.names.orgs[id]
	if !isKnown {
		org, _ = p.visit.Orgs.Get(p.visit.ctx, p.visit.caller, hook.OrgNameOf(id))
		p.names.orgs[id] = org
	}
	return org
}

// LinkToOrg names an org, and leads to one of its sections.
func (p *view) LinkToOrg(id int64, section string) link {
	org := p.org(id)
	if org == nil {
		return link{Text: p.visit.translate("orgs.deleted", id)}
	}
	return link{Text: org.Name, Address: p.OrgPath(id) + "/" + section}
}

// LinkToWebhook names a webhook by its URL.
func (p *view) LinkToWebhook(orgID int64, id string) link {
	key := webhookKey{orgID: orgID, id: id}
	found, isKnown := p.names.webhooks[key]
	if !isKnown {
		found = p.lookUpWebhook(orgID, id)
		p.names.webhooks[key] = found
	}
	return found
}

func (p *view) lookUpWebhook(orgID int64, id string) link {
	caller := *p.visit.caller
	caller.Org = p.org(orgID)
	webhook, err := p.visit.Webhooks.Get(p.visit.ctx, &caller, id)
	if err != nil {
		return link{Text: id}
	}
	return link{Text: hook.MaskURL(webhook.URL), Address: p.OrgPath(orgID) + "/webhooks/" + url.PathEscape(id)}
}

// LinkToEvent leads to an event. Where there is no single org, it leads to a search for the event's id.
func (p *view) LinkToEvent(orgID int64, id string) link {
	switch {
	case !p.visit.can(auth.ReadEvents):
		return link{Text: id}
	case orgID == noOrgID:
		return link{Text: id, Address: p.Root + "/search?q=" + url.QueryEscape(id)}
	default:
		return link{Text: id, Address: p.OrgPath(orgID) + "/events/" + url.PathEscape(id)}
	}
}

// LinkToTarget names the thing that an audit entry is about.
func (p *view) LinkToTarget(entry *hook.AuditEntry) link {
	id := entry.Target.ID
	switch entry.Target.Type {
	case "org":
		return p.LinkToOrg(parseID(id), "webhooks")
	case "hold":
		if entry.OrgID == noOrgID {
			return link{Text: p.visit.translate("hold.all_orgs")}
		}
		return p.LinkToOrg(entry.OrgID, "webhooks")
	case "webhook":
		return p.linkToAuditedWebhook(entry.OrgID, id, "audit.webhook")
	case "delivery":
		webhook := p.linkToAuditedWebhook(entry.OrgID, changedText(entry, "webhook_id"), "audit.delivery")
		if webhook.Address == "" {
			return link{Text: id}
		}
		return link{Text: webhook.Text, Address: webhook.Address + "/deliveries/" + id}
	case "event":
		return p.LinkToEvent(entry.OrgID, id)
	case "job":
		return link{Text: p.visit.translate("audit.job", id), Address: fmt.Sprintf("%s/jobs/%s", p.Base, id)}
	case "key":
		return link{Text: cmp.Or(changedText(entry, "name"), id)}
	default:
		return link{Text: id}
	}
}

// linkToAuditedWebhook names a webhook in a message that says that the URL is its present one, which an entry's may
// not have been. The query is masked, as it is in the entries.
func (p *view) linkToAuditedWebhook(orgID int64, id, messageID string) link {
	webhook := p.LinkToWebhook(orgID, id)
	if webhook.Address != "" {
		webhook.Text = p.visit.translate(messageID, hook.MaskURLAndQuery(webhook.Text))
	}
	return webhook
}

// changedText returns the text that a field has after an audit entry, or else had before. It is "" if there is none.
func changedText(entry *hook.AuditEntry, field string) string {
	change := entry.Changes[field]
	for _, value := range []json.RawMessage{change.To, change.From} {
		var text string
		if err := json.Unmarshal(value, &text); err == nil && text != "" {
			return text
		}
	}
	return ""
}
