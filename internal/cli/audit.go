package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

type auditCommand struct {
	remote `embed:""`
	Action given  `help:"Only this action, such as webhook.update."`
	Target given  `placeholder:"ID" help:"Only changes to what has this id."`
	Since  moment `placeholder:"TIME" help:"From then on: RFC 3339, a date, or 2h for two hours ago."`
	Until  moment `placeholder:"TIME" help:"Before then."`
	Limit  int    `default:"50" help:"How many; 0 is all."`
}

func actorOf(actor client.Actor) string {
	return strings.TrimSpace(actor.Name + onlyIf(actor.Type != "", " ("+strings.ReplaceAll(actor.Type, "_", " ")+")"))
}

func (c *auditCommand) Run(ctx context.Context, api *client.Client, out *output) error {
	return layout[client.AuditEntry]{
		{"at", true, func(e *client.AuditEntry) string { return when(e.At) }},
		{"org", true, func(e *client.AuditEntry) string { return onlyIf(e.OrgID != 0, number(e.OrgID)) }},
		{"actor", true, func(e *client.AuditEntry) string { return actorOf(e.Actor) }},
		{"ip", true, func(e *client.AuditEntry) string { return e.IP }},
		{"action", true, func(e *client.AuditEntry) string { return e.Action }},
		{"target", true, func(e *client.AuditEntry) string { return e.Target.ID }},
		{"changes", true, changesOf},
	}.list(out, api.Audit(ctx, client.AuditFilter{Action: string(c.Action), TargetID: string(c.Target), Since: time.Time(c.Since), Until: time.Time(c.Until)}), c.Limit)
}

func changesOf(entry *client.AuditEntry) string {
	parts := slices.Sorted(maps.Keys(entry.Changes))
	for i, field := range parts {
		change := entry.Changes[field]
		parts[i] += ": " + onlyIf(string(change.From) != "null", string(change.From)+" -> ") + string(change.To)
	}
	return strings.Join(parts, ", ")
}
