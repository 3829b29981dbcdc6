package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/netip"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// How long the ways into the console last.
const (
	PortalLinkLifetime = time.Hour
	SessionLifetime    = 12 * time.Hour
)

// Sessions are the ways into the console. They are in the database, so that any node knows them.
type Sessions struct {
	options *Options
	auth    *Auth
}

// PortalLink lets one person into the console, once.
type PortalLink struct {
	URL       string
	ExpiresAt time.Time
}

// startSession stores a session and returns its token.
func startSession(tx *store.Tx, session *store.Session, lifetime time.Duration) (*string, error) {
	token := rand.Text()
	session.Digest, session.ExpiresAt = hook.DigestKey(token), tx.Now().Add(lifetime)
	return &token, tx.CreateSession(session)
}

// CreatePortalLink makes a link to the caller's org. Only a key that manages may, so no link is stronger than its key.
func (s *Sessions) CreatePortalLink(ctx context.Context, caller *Caller, readOnly bool) (*PortalLink, error) {
	return commit(ctx, s.options, caller, managing, func(tx *store.Tx) (*PortalLink, error) {
		link := &store.Session{KeyID: caller.Key.ID, PortalOrgID: caller.Org.ID, ReadOnly: readOnly, IsLink: true}
		token, err := startSession(tx, link, PortalLinkLifetime)
		return &PortalLink{URL: s.options.PublicURL + "/console/portal/" + *token, ExpiresAt: link.ExpiresAt}, err
	})
}

// Redeem uses a portal link up, and returns the token of its session.
func (s *Sessions) Redeem(ctx context.Context, linkToken string) (*string, error) {
	digest := hook.DigestKey(linkToken)
	find := func(tx *store.Tx) (*store.Session, error) {
		link, _, err := tx.Session(digest)
		if err == nil && !link.IsLink {
			err = hook.NotFound("link")
		}
		return link, err
	}
	// Looking first keeps strangers away from the writer.
	link, err := store.Read(ctx, s.options.Store, find)
	if err != nil {
		return nil, err
	}
	return commit(ctx, s.options, itself, operating, func(tx *store.Tx) (*string, error) {
		if _, err := find(tx); err != nil {
			return nil, err
		}
		if err := tx.EndSession(digest); err != nil {
			return nil, err
		}
		link.IsLink = false
		return startSession(tx, link, SessionLifetime)
	})
}

// SignIn returns the token of a session with a key's rights.
func (s *Sessions) SignIn(ctx context.Context, keyText string, from netip.Addr) (*string, error) {
	caller, err := s.auth.Identify(ctx, keyText, from)
	if err != nil {
		return nil, err
	}
	if refusal := caller.Key.Authorize(hook.ReadWebhooks); refusal != nil && caller.Key.Authorize(hook.ReadEvents) != nil {
		return nil, refusal
	}
	return commit(ctx, s.options, itself, operating, func(tx *store.Tx) (*string, error) {
		return startSession(tx, &store.Session{KeyID: caller.Key.ID}, SessionLifetime)
	})
}

// Resume returns who holds a session, or [hook.CodeUnauthenticated].
func (s *Sessions) Resume(ctx context.Context, token string) (*Caller, error) {
	caller, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (*Caller, error) {
		session, key, err := tx.Session(hook.DigestKey(token))
		if err != nil || session.IsLink {
			return nil, cmp.Or(err, hook.NotFound("session"))
		}
		if session.PortalOrgID != store.NoOrg { // even the operator's link has only an org's rights
			key = &hook.Key{ID: key.ID, OrgID: session.PortalOrgID, Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}}
		}
		if session.ReadOnly {
			key.Scopes = []hook.Scope{hook.ScopeReadWebhooks, hook.ScopeReadEvents}
		}
		caller := &Caller{Key: key}
		if !key.IsOperators() {
			caller.Org, err = tx.Org(key.OrgID)
		}
		return caller, err
	})
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil, hook.Refuse(hook.CodeUnauthenticated, "the session has ended")
	} else if err != nil {
		return nil, err
	}
	return caller, s.auth.admit(ctx, caller)
}

// SignOut ends a session.
func (s *Sessions) SignOut(ctx context.Context, token string) error {
	return enact(ctx, s.options, itself, operating, func(tx *store.Tx) error { return tx.EndSession(hook.DigestKey(token)) })
}
