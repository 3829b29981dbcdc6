package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// Notices is the table of notices.
type Notices Scope

// Channel is a way of telling someone of an alert.
type Channel string

// The channels.
const (
	ByMail  Channel = "mail"
	ByEvent Channel = "event"
)

// Notice is a pending notification of an alert to one recipient.
type Notice struct {
	AlertID int64
	Channel Channel
	// Recipient is a mail address, or empty for an event.
	Recipient string
	OrgID     int64
	Attempts  int
	DueAt     time.Time
}

var noticesTable = db.NewTable("notices", func(n *Notice) []db.Column {
	return []db.Column{
		db.Key("alert_id", &n.AlertID),
		db.Key("channel", &n.Channel),
		db.Key("recipient", &n.Recipient),
		db.Fixed("org_id", &n.OrgID),
		db.Mutable("attempts", &n.Attempts),
		db.Mutable("due_at", db.Time(&n.DueAt)),
	}
})

// Add stores new notices.
func (n Notices) Add(notices ...*Notice) error { return noticesTable.Insert(n.sql, notices...) }

// Save stores a notice's attempts and due time.
func (n Notices) Save(notice *Notice) error { return noticesTable.Update(n.sql, notice) }

// Delete removes a notice.
func (n Notices) Delete(notice *Notice) error {
	return n.sql.Exec("DELETE FROM notices WHERE alert_id = $1 AND channel = $2 AND recipient = $3",
		notice.AlertID, string(notice.Channel), notice.Recipient)
}

// NextDue returns the notice on a channel that has been due for longest, or a NotFound error.
// A recipient's notices go in order, so that a "paused" that is retried cannot follow its "recovered".
func (n Notices) NextDue(channel Channel) (*Notice, error) {
	clauses := "WHERE channel = $1 AND due_at <= $2 AND " + inScope("$3", "org_id") + ` AND NOT EXISTS (
			SELECT 1 FROM notices earlier WHERE earlier.org_id = notices.org_id AND earlier.channel = notices.channel
				AND earlier.recipient = notices.recipient AND earlier.alert_id < notices.alert_id)
		ORDER BY due_at, alert_id LIMIT 1`
	return noticesTable.Get(n.sql, "notice", clauses, string(channel), db.Micros(n.sql.Now()), n.orgID)
}
