package store

import (
	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Staff is the table of staff members. A change to it needs the installation's lock.
type Staff control

var staffTable = db.NewTable("staff", func(m *hook.StaffMember) []db.Column {
	return []db.Column{
		db.Key("id", &m.ID),
		db.Fixed("issuer", &m.Issuer),
		db.Fixed("subject", &m.Subject),
		db.Mutable("name", &m.Name),
		db.Mutable("verified_email", &m.VerifiedEmail),
		db.Mutable("group_names", db.JSON(&m.Groups, len(m.Groups) == 0)),
		db.Fixed("created_at", db.Time(&m.CreatedAt)),
		db.Mutable("signed_in_at", db.Time(&m.SignedInAt)),
		db.Mutable("barred_at", db.Time(&m.BarredAt)),
	}
})

// Get returns the staff member with an id.
func (s Staff) Get(id string) (*hook.StaffMember, error) {
	return staffTable.Get(s.sql, "staff member", "WHERE id = $1", id)
}

// WithSubject returns the staff member whom a provider knows under a subject.
func (s Staff) WithSubject(issuer, subject string) (*hook.StaffMember, error) {
	return staffTable.Get(s.sql, "staff member", "WHERE issuer = $1 AND subject = $2", issuer, subject)
}

// IsEmailBarred reports whether someone with a verified address is barred.
func (s Staff) IsEmailBarred(email string) (bool, error) {
	const query = "SELECT EXISTS (SELECT 1 FROM staff WHERE verified_email = $1 AND verified_email <> '' AND barred_at > 0)"
	return db.QueryValue[bool](s.sql, query, email)
}

// List returns a page of staff members, in the order in which they first signed in.
func (s Staff) List(afterID string, limit int) (hook.Page[hook.StaffMember], error) {
	found, err := staffTable.Find(s.sql, "WHERE id > $1 ORDER BY id LIMIT $2", afterID, limit+1)
	return pageOf(found, limit), err
}

// NotBarred returns every staff member who is not barred.
func (s Staff) NotBarred() ([]*hook.StaffMember, error) {
	return staffTable.Find(s.sql, "WHERE barred_at = 0")
}

// Create stores a new staff member.
func (s Staff) Create(member *hook.StaffMember) error { return staffTable.Insert(s.sql, member) }

// Save stores changes to a staff member.
func (s Staff) Save(member *hook.StaffMember) error { return staffTable.Update(s.sql, member) }
