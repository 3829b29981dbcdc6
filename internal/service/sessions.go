package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/netip"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// The lifetimes of the ways into the console.
const (
	PortalLinkLifetime = time.Hour
	MaxSessionLifetime = 30 * 24 * time.Hour
	SessionLifetime    = 12 * time.Hour
)

// anySignedIn is a right that everyone who can have a session has.
const anySignedIn = auth.ReadCatalog

// Sessions manages the ways into the console. They are stored in the database, so that every node knows them.
type Sessions struct {
	options *Options
	auth    *Auth
}

// Session is what a browser gets when it signs in.
type Session struct {
	Token    string
	Lifetime time.Duration
}

// SignIn starts a session that has the rights of a key. The session's token is tokenPrefix and then random text.
func (s *Sessions) SignIn(ctx context.Context, keyText, tokenPrefix string, from netip.Addr) (*Session, error) {
	caller, err := s.auth.Identify(ctx, keyText, from)
	if err != nil {
		return nil, err
	}
	// A portal token carries the id of the key that made it, so its session would get all the rights of that key.
	if caller.portalToken != "" {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "a portal's token is not a key")
	}
	// The console has nothing to show to a key that can read neither events nor webhooks.
	if !caller.Can(auth.ReadEvents) {
		if err := caller.Require(auth.ReadWebhooks); err != nil {
			return nil, err
		}
	}

	return commit(ctx, s.options, caller, inOrgIfNamed(caller, anySignedIn), func(tx *change) (*Session, error) {
		return tx.signIn(&store.Session{KeyID: caller.KeyID()}, tokenPrefix)
	})
}

// Resume returns the caller who holds a session. If the session has ended, it fails with [hook.CodeUnauthenticated].
func (s *Sessions) Resume(ctx context.Context, token string, from netip.Addr) (*Caller, error) {
	caller, err := s.options.readSessionHolder(ctx, token, activeSession, from)
	if isNotFound(err) {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "the session has ended")
	}
	if err != nil {
		return nil, fmt.Errorf("read the session: %w", err)
	}
	if err := s.auth.admit(ctx, caller); err != nil {
		return nil, err
	}
	return caller, nil
}

// SignOut ends the caller's session.
func (s *Sessions) SignOut(ctx context.Context, caller *Caller, token string) error {
	digest := hook.DigestKey(token)
	_, err := commit(ctx, s.options, caller, inOrgIfNamed(caller, anySignedIn), func(tx *change) (*noResult, error) {
		if err := tx.Sessions().Delete(digest); err != nil {
			return nil, fmt.Errorf("end the session: %w", err)
		}
		tx.audit(caller.OwnOrgID(), "session.end", sessionName(digest), nil)
		return &noResult{}, nil
	})
	return err
}

// signIn stores a browser's session.
func (c *change) signIn(session *store.Session, tokenPrefix string) (*Session, error) {
	lifetime := cmp.Or(session.Lifetime, SessionLifetime)
	token, err := c.createSession(session, tokenPrefix, lifetime)
	if err != nil {
		return nil, err
	}
	c.audit(c.caller.OwnOrgID(), "session.start", sessionName(session.Digest), nil)
	return &Session{Token: token, Lifetime: lifetime}, nil
}

// createSession gives a session or a link its token and its expiry, stores it, and returns the token.
func (c *change) createSession(session *store.Session, tokenPrefix string, lifetime time.Duration) (string, error) {
	token := tokenPrefix + rand.Text()
	session.Digest = hook.DigestKey(token)
	session.ExpiresAt = c.Now().Add(lifetime)
	if err := c.Sessions().Create(session); err != nil {
		return "", fmt.Errorf("store the session: %w", err)
	}
	return token, nil
}

// sessionName tells sessions apart in the audit log. Nobody can sign in with it.
func sessionName(digest hook.KeyDigest) string {
	const nameBytes = 6
	return hex.EncodeToString(digest[:nameBytes])
}

// sessionKind tells apart the two things that are stored as sessions. The token of one must not work as the other.
type sessionKind int

const (
	activeSession sessionKind = iota
	unusedLink
)

// findSession returns the session or the link that a token is for, with the key that made it.
func findSession(tx *store.Tx, token string, kind sessionKind) (*store.Session, *hook.Key, error) {
	session, key, err := tx.Sessions().Get(hook.DigestKey(token))
	if err != nil {
		return nil, nil, err
	}
	wantsLink := kind == unusedLink
	if session.IsLink != wantsLink {
		return nil, nil, hook.NotFound("session")
	}
	return session, key, nil
}

// readSessionHolder returns the caller who holds the token of a session or a link.
func (o *Options) readSessionHolder(
	ctx context.Context, token string, kind sessionKind, from netip.Addr,
) (*Caller, error) {
	return engine.Read(ctx, o.DB, func(tx *store.Tx) (*Caller, error) {
		session, key, err := findSession(tx, token, kind)
		if err != nil {
			return nil, err
		}

		caller := &Caller{Principal: principalOf(session, key), from: from}
		if caller.IsOperator() {
			return caller, nil
		}
		caller.Org, err = tx.Orgs().Get(caller.OwnOrgID())
		if err != nil {
			return nil, err
		}
		return caller, nil
	})
}

func principalOf(session *store.Session, key *hook.Key) auth.Principal {
	if session.PortalOrgID == 0 {
		return auth.ForKey(key)
	}
	return auth.ForPortalUser(auth.PortalGrant{
		OrgID:      session.PortalOrgID,
		KeyID:      key.ID,
		User:       session.User,
		ReadOnly:   session.ReadOnly,
		ManageKeys: !session.BarredFromKeys,
	})
}
