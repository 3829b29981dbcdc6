package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// How long the ways into the console last.
const (
	PortalLinkLifetime = time.Hour
	MaxSessionLifetime = 30 * 24 * time.Hour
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
	// Token, if it was asked for, serves as an API key with the link's rights, less those over keys, for as long as its session would last.
	Token string
}

const appTokenPrefix = "appsk_"

// PortalOptions shape a link. Nil leaves a setting at its default.
type PortalOptions struct {
	ReadOnly bool
	// User is shown as the actor's name in the audit log.
	User           string
	SessionSeconds *int64
	ManageKeys     *bool
	WithToken      bool
}

// Session is a signed-in browser's.
type Session struct {
	Token    string
	Lifetime time.Duration
}

func startSession(tx *change, session *store.Session, prefix string, lifetime time.Duration) (*Session, error) {
	token := prefix + rand.Text()
	session.Digest, session.ExpiresAt = hook.DigestKey(token), tx.Now().Add(lifetime)
	return &Session{token, lifetime}, tx.CreateSession(session)
}

// sessionName tells sessions apart in the audit log, and is of no use to sign in with.
func sessionName(digest hook.KeyDigest) string { return hex.EncodeToString(digest[:6]) }

// CreatePortalLink makes a link to the caller's org. Only a key that manages may, so no link is stronger than its key.
func (s *Sessions) CreatePortalLink(ctx context.Context, caller *Caller, options PortalOptions) (*PortalLink, error) {
	return commit(ctx, s.options, caller, inOrg(auth.ManageKeys), func(tx *change) (*PortalLink, error) {
		seconds, managesKeys := int64(SessionLifetime.Seconds()), true
		assign(&seconds, options.SessionSeconds)
		assign(&managesKeys, options.ManageKeys)
		if most := int64(MaxSessionLifetime.Seconds()); seconds < 1 || seconds > most {
			return nil, hook.Invalid("expires_in", "must be from 1 to %d seconds", most)
		}
		if err := hook.CheckShort("user", options.User); err != nil {
			return nil, err
		}
		link := &store.Session{
			KeyID: caller.KeyID(), PortalOrgID: caller.Org.ID, ReadOnly: options.ReadOnly, IsLink: true,
			User: options.User, Lifetime: time.Duration(seconds) * time.Second, BarredFromKeys: !managesKeys,
		}
		started, err := startSession(tx, link, "", PortalLinkLifetime)
		settings := auditFields{"user": shown(link.User), "read_only": shown(link.ReadOnly), "expires_in": shown(seconds), "manage_keys": {shown: strconv.FormatBool(!link.BarredFromKeys)}}
		made := &PortalLink{URL: s.options.PublicURL + "/console/portal/" + started.Token, ExpiresAt: link.ExpiresAt}
		if session := *link; options.WithToken && err == nil {
			session.IsLink, session.BarredFromKeys = false, true
			started, err = startSession(tx, &session, appTokenPrefix, session.Lifetime)
			made.Token = started.Token
		}
		return made, cmp.Or(err, tx.auditOld(caller.Org.ID, "portal_link.create", sessionName(link.Digest), settings.added()))
	})
}

func holderOf(session *store.Session, key *hook.Key, from netip.Addr) *Caller {
	if session.PortalOrgID == store.NoOrg {
		return &Caller{Principal: auth.ForKey(key), from: from}
	}
	grant := auth.PortalGrant{OrgID: session.PortalOrgID, KeyID: key.ID, User: session.User, ReadOnly: session.ReadOnly, ManageKeys: !session.BarredFromKeys}
	return &Caller{Principal: auth.ForPortalUser(grant), from: from}
}

// anyone is the scope of opening and closing one's own session.
func anyone(caller *Caller) access { return inOrgIfNamed(caller, auth.ReadCatalog) }

func (c *change) signIn(session *store.Session) (*Session, error) {
	started, err := startSession(c, session, "", cmp.Or(session.Lifetime, SessionLifetime))
	return started, cmp.Or(err, c.auditOld(c.caller.OwnOrgID(), "session.start", sessionName(session.Digest), nil))
}

// findSession returns the session, or the unused link, that a token is for, and who holds it.
func findSession(tx *store.Tx, token string, isLink bool, from netip.Addr) (*store.Session, *Caller, error) {
	session, key, err := tx.Session(hook.DigestKey(token))
	if err != nil || session.IsLink != isLink {
		return nil, nil, cmp.Or(err, hook.NotFound("session"))
	}
	holder := holderOf(session, key, from)
	if !holder.IsOperator() {
		holder.Org, err = tx.Org(holder.OwnOrgID())
	}
	return session, holder, err
}

func holder(ctx context.Context, o *Options, token string, isLink bool, from netip.Addr) (*Caller, error) {
	return store.Read(ctx, o.Store, func(tx *store.Tx) (*Caller, error) {
		_, holder, err := findSession(tx, token, isLink, from)
		return holder, err
	})
}

// Redeem uses a portal link up, and returns its session.
func (s *Sessions) Redeem(ctx context.Context, linkToken string, from netip.Addr) (*Session, error) {
	user, err := holder(ctx, s.options, linkToken, true, from) // looking first keeps strangers away from the writer
	if err != nil {
		return nil, err
	}
	return commit(ctx, s.options, user, anyone(user), func(tx *change) (*Session, error) {
		link, _, err := findSession(tx.Tx, linkToken, true, from)
		if err == nil {
			err = tx.EndSession(link.Digest)
		}
		if err != nil {
			return nil, err
		}
		link.IsLink = false
		return tx.signIn(link)
	})
}

// SignIn returns a session with a key's rights.
func (s *Sessions) SignIn(ctx context.Context, keyText string, from netip.Addr) (*Session, error) {
	caller, err := s.auth.Identify(ctx, keyText, from)
	if err != nil {
		return nil, err
	}
	if caller.portalToken != "" { // it has the id of the key that made it, whose rights the session would get
		return nil, hook.Errorf(hook.CodeUnauthenticated, "a portal's token is not a key")
	}
	if refusal := caller.Require(auth.ReadWebhooks); refusal != nil && caller.Require(auth.ReadEvents) != nil {
		return nil, refusal
	}
	return commit(ctx, s.options, caller, anyone(caller), func(tx *change) (*Session, error) { return tx.signIn(&store.Session{KeyID: caller.KeyID()}) })
}

// Resume returns who holds a session, or [hook.CodeUnauthenticated].
func (s *Sessions) Resume(ctx context.Context, token string, from netip.Addr) (*Caller, error) {
	caller, err := holder(ctx, s.options, token, false, from)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "the session has ended")
	} else if err != nil {
		return nil, err
	}
	return caller, s.auth.admit(ctx, caller)
}

// SignOut ends the caller's session.
func (s *Sessions) SignOut(ctx context.Context, caller *Caller, token string) error {
	digest := hook.DigestKey(token)
	return enact(ctx, s.options, caller, anyone(caller), func(tx *change) error {
		return cmp.Or(tx.EndSession(digest), tx.auditOld(caller.OwnOrgID(), "session.end", sessionName(digest), nil))
	})
}

// EndToken ends the token that the caller sent in place of a key. A key stays as it is.
func (s *Sessions) EndToken(ctx context.Context, caller *Caller) error {
	if caller.portalToken == "" {
		return nil
	}
	return s.SignOut(ctx, caller, caller.portalToken)
}

// Expire ends the org's portal links, sessions and tokens within some seconds: those of some users, or with none named all.
func (s *Sessions) Expire(ctx context.Context, caller *Caller, users []string, seconds int64) error {
	return enact(ctx, s.options, caller, inOrg(auth.ManageKeys), func(tx *change) error {
		if seconds < 0 || len(users) > hook.MaxKeysPerOrg || hook.CheckParameter("", strings.Join(users, "")) != nil {
			return hook.Invalid("", "takes an expiry of 0 seconds or more, and up to %d plain names", hook.MaxKeysPerOrg)
		}
		by := tx.Now().Add(time.Duration(min(seconds, int64(MaxSessionLifetime.Seconds()))) * time.Second)
		return cmp.Or(tx.ExpirePortalSessions(caller.Org.ID, users, by),
			tx.auditOld(caller.Org.ID, "session.expire", "all", auditFields{"users": shown(users), "within_seconds": shown(seconds)}.added()))
	})
}
