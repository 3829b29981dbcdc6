package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// backlogPage lists the orgs, or the webhooks, that have pending or failing deliveries.
type backlogPage struct {
	Entries     []*hook.BacklogEntry
	ByWebhook   bool
	OldestFirst bool
}

func (backlogPage) templateName() string { return "backlog" }

func showBacklog(v *visit) error {
	after, err := hook.ParseBacklogPosition(v.cursor())
	if err != nil {
		return err
	}
	query := hook.BacklogQuery{
		ByWebhook:   v.form.Get("by") == "webhook",
		OldestFirst: v.form.Get("sort") == "oldest",
		After:       after,
		Limit:       pageSize,
	}
	entries, err := v.Insight.Backlog(v.ctx, v.caller, query)
	if err != nil {
		return err
	}

	setPager(v, entries, func(entry *hook.BacklogEntry) string { return entry.Position.String() })
	return v.render(backlogPage{Entries: entries.Items, ByWebhook: query.ByWebhook, OldestFirst: query.OldestFirst})
}
