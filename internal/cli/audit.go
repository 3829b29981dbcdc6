package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/client"
)

type auditCommand struct {
	remote `embed:""`

	Action nonEmpty `placeholder:"ACTION" help:"Only this action, such as webhook.update."`
	Target nonEmpty `placeholder:"ID" help:"Only changes to the thing with this id."`
	Since  timeFlag `placeholder:"TIME" help:"Only changes from then on: RFC 3339, a date, or 2h for two hours ago."`
	Until  timeFlag `placeholder:"TIME" help:"Only changes before then."`
	Limit  int      `default:"50" help:"How many to list; 0 lists all."`
}

var auditLayout = layout[client.AuditEntry]{
	column("at", func(e *client.AuditEntry) string { return formatTime(e.At) }),
	column("org", func(e *client.AuditEntry) string { return formatNonZero(e.OrgID) }),
	column("actor", func(e *client.AuditEntry) string { return formatActor(e.Actor) }),
	column("ip", func(e *client.AuditEntry) string { return e.IP }),
	column("action", func(e *client.AuditEntry) string { return e.Action }),
	column("target", func(e *client.AuditEntry) string { return e.Target.ID }),
	column("changes", formatChanges),
}

func (c *auditCommand) Run(ctx context.Context, api *client.Client, out *output) error {
	entries := api.Audit(ctx, client.AuditFilter{
		Action:   string(c.Action),
		TargetID: string(c.Target),
		Since:    c.Since.value,
		Until:    c.Until.value,
	})
	return auditLayout.list(out, entries, c.Limit)
}

func formatChanges(entry *client.AuditEntry) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(entry.Changes)) {
		change := entry.Changes[name]
		if string(change.From) == "null" {
			parts = append(parts, fmt.Sprintf("%s: %s", name, change.To))
		} else {
			parts = append(parts, fmt.Sprintf("%s: %s -> %s", name, change.From, change.To))
		}
	}
	return strings.Join(parts, ", ")
}
