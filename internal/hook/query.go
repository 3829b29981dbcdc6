package hook

import "time"

// OrgQuery selects orgs in order of id.
type OrgQuery struct {
	// Search is an id, or part of a name or an external id.
	Search string
	// PastID is the id at which the last page ended, or 0 for the first page.
	PastID     int64
	Descending bool
	Limit      int
}

// CatalogQuery selects entries in order of name.
type CatalogQuery struct {
	// Search is part of a name or a description, compared as [Fold] does.
	Search string
	// PastName is the name at which the last page ended, or "" for the first page.
	PastName                    string
	Descending, IncludeArchived bool
	Limit                       int
}

// WebhookFilter narrows a list of webhooks.
type WebhookFilter struct {
	Status  Status
	Failing *bool
	// Unhealthy selects the webhooks that are failing or degraded, whether or not they are stopped.
	Unhealthy bool
}

// EventSearch selects events, newest first unless it says otherwise. Across all orgs it needs an id or an object's id.
type EventSearch struct {
	EventFilter
	// Text must be somewhere in the data.
	Text string
	// Horizon is the acceptance time before which events have left the feed.
	Horizon time.Time
	// Past is where the last page ended.
	Past        Position
	OldestFirst bool // only within an org
	Limit       int
}

// LogQuery selects an org's deliveries, newest first unless it says otherwise. Empty fields select all.
type LogQuery struct {
	WebhookRef int64
	Status     DeliveryStatus
	Events     EventFilter
	// Past is where the last page ended.
	Past        Position
	OldestFirst bool
	Limit       int
}

// AuditQuery selects entries. Empty fields select all.
type AuditQuery struct {
	Action   Action
	TargetID string
	Period   Period
	Before   Position
	Limit    int
}
