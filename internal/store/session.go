package store

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Session is a way into the console: a signed-in browser, or a portal link that has not been used.
type Session struct {
	Digest hook.KeyDigest
	// KeyID is the key that made it, and that it ends with.
	KeyID string
	// PortalOrgID is the one org that a portal link, and its session, is for.
	PortalOrgID      int64
	ReadOnly, IsLink bool
	// User, Lifetime and BarredFromKeys are as a portal link was made with. The first two may be zero.
	User           string
	Lifetime       time.Duration
	BarredFromKeys bool
	ExpiresAt      time.Time
}

var sessions = newTable("sessions", func(s *Session) []column {
	return []column{
		{key, "digest", (*digestColumn)(&s.Digest)},
		{fixed, "key_id", &s.KeyID},
		{fixed, "org_id", &s.PortalOrgID},
		{fixed, "read_only", &s.ReadOnly},
		{fixed, "is_link", &s.IsLink},
		{fixed, "user_name", &s.User},
		{fixed, "lifetime_ns", &s.Lifetime},
		{fixed, "barred_from_keys", &s.BarredFromKeys},
		{fixed, "expires_at", asTime(&s.ExpiresAt)},
	}
})

// CreateSession stores a session, and clears away some that have expired.
func (tx *Tx) CreateSession(session *Session) error {
	if err := tx.exec("DELETE FROM sessions WHERE digest IN (SELECT digest FROM sessions WHERE expires_at < $1 ORDER BY expires_at LIMIT 10)", micros(tx.now)); err != nil {
		return err
	}
	return sessions.insert(tx, session)
}

// Session returns a session that has not expired, with its key, which is not revoked.
func (tx *Tx) Session(digest hook.KeyDigest) (*Session, *hook.Key, error) {
	session, err := sessions.get(tx, "session", "WHERE digest = $1 AND expires_at > $2", digest[:], micros(tx.now))
	if err != nil {
		return nil, nil, err
	}
	maker, err := apiKeys.get(tx, "session", "WHERE id = $1 AND revoked_at = 0", session.KeyID)
	return session, maker, err
}

// EndSession deletes a session.
func (tx *Tx) EndSession(digest hook.KeyDigest) error {
	return tx.exec("DELETE FROM sessions WHERE digest = $1", digest[:])
}

// ExpirePortalSessions has an org's portal links and sessions end by a time: those of some users, or with none named all.
// A link that has not been used ends at once, since it would start a session that outlasts the time.
func (tx *Tx) ExpirePortalSessions(orgID int64, users []string, by time.Time) error {
	const expire = "UPDATE sessions SET expires_at = CASE WHEN is_link THEN 0 ELSE CAST($3 AS BIGINT) END WHERE org_id = $2 AND (expires_at > $3 OR is_link) AND (user_name = $1 OR $4)"
	if len(users) == 0 {
		return tx.exec(expire, "", orgID, micros(by), true)
	}
	return tx.execEach(expire, each(users, orgID, micros(by), false))
}
