package hook

import (
	"cmp"
	"time"
)

// Identity is what an identity provider has said about a person.
type Identity struct {
	// Issuer and Subject together name the person for good. Names and addresses may change.
	Issuer, Subject string
	// Name is for display, and may be empty.
	Name string
	// VerifiedEmail is empty unless the provider has said that the address is the person's.
	VerifiedEmail string
	Groups        []string
}

// Label is how pages and the audit log name the person.
func (i *Identity) Label() string { return cmp.Or(i.VerifiedEmail, i.Name, i.Subject) }

// StaffMember is a person who has signed in on the operator's side.
type StaffMember struct {
	ID string
	// Identity is as of the last sign-in. It keeps only the groups that had a role then.
	Identity
	CreatedAt  time.Time
	SignedInAt time.Time
	// BarredAt is zero unless the person has been off-boarded.
	BarredAt time.Time
}

// IsBarred reports whether the person has been off-boarded, and not restored since.
func (m *StaffMember) IsBarred() bool { return !m.BarredAt.IsZero() }
