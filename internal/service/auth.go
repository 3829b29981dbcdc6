package service

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Auth turns a key's text into a caller.
type Auth struct {
	options *Options
	known   directories

	badKeys meter[netip.Prefix]
	// suspects lets one lookup at a time reach the database from those who send bad keys.
	suspects *semaphore.Weighted
}

func newAuth(options *Options) *Auth {
	return &Auth{options: options, known: directories{asking: semaphore.NewWeighted(1)}, suspects: semaphore.NewWeighted(1)}
}

// badKeysPerMinute is how many unknown keys an address may send before it is throttled.
const badKeysPerMinute = 20

// Identify finds who holds a key, and the org that the key belongs to. A good key
// works from any address: many callers may share a proxy's with one who sends bad keys.
func (a *Auth) Identify(ctx context.Context, keyText string, from netip.Addr) (*Caller, error) {
	if keyText == "" {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "send a key, as Authorization: Bearer KEY or X-API-Key: KEY")
	}
	known, err := a.known.get(ctx, a.options.Store)
	if err != nil {
		return nil, err
	}
	digest := hook.DigestKey(keyText)
	key, err := known.keys.get(digest, func() (*hook.Key, error) {
		if a.badKeys.count(networkOf(from), time.Now()) >= badKeysPerMinute {
			if err := a.suspects.Acquire(ctx, 1); err != nil {
				return nil, err
			}
			defer a.suspects.Release(1)
		}
		return store.Read(ctx, a.options.Store, func(tx *store.Tx) (*hook.Key, error) { return tx.KeyWithDigest(digest) })
	})
	caller := &Caller{from: from}
	if err == nil {
		caller.Principal = auth.ForKey(key)
	}
	if hook.CodeOf(err) == hook.CodeNotFound && strings.HasPrefix(keyText, appTokenPrefix) {
		if caller, err = holder(ctx, a.options, keyText, false, from); err == nil {
			key, caller.portalToken = new(hook.Key), keyText
		}
	} else if err == nil && !key.IsOperatorKey() {
		caller.Org, err = known.orgsByID.get(key.OrgID, func() (*hook.Org, error) {
			return store.Read(ctx, a.options.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.Org(key.OrgID) })
		})
	}
	if hook.CodeOf(err) == hook.CodeNotFound || err == nil && !key.RevokedAt.IsZero() {
		return nil, a.refuseKey(from)
	} else if err != nil {
		return nil, err
	}
	return caller, a.admit(ctx, caller)
}

func (a *Auth) refuseKey(from netip.Addr) error {
	now := time.Now()
	if sent := a.badKeys.add(networkOf(from), now); sent.count > badKeysPerMinute {
		return hook.Errorf(hook.CodeRateLimited, "the key is unknown or revoked, and this address has sent too many such keys").WithRetryAfter(sent.endsAt.Sub(now))
	}
	return hook.Errorf(hook.CodeUnauthenticated, "the key is unknown or revoked")
}

// networkOf counts an IPv6 caller by its /64, since it has that many addresses to choose from.
func networkOf(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	network, _ := address.Prefix(min(64, address.BitLen()))
	return network
}

// Enter has the caller act in the org that it names.
func (a *Auth) Enter(ctx context.Context, caller *Caller, field string, name hook.OrgName) error {
	org, err := a.findOrg(ctx, caller, field, name)
	if err == nil {
		caller.Org = org
		limit.AccountOf(ctx).OrgID = org.ID
	}
	return err
}

// EnterApp is [Auth.Enter] for Svix's style, where an idempotency key goes by the request's path, which names the org.
func (a *Auth) EnterApp(ctx context.Context, caller *Caller, name hook.AppName) error {
	known, err := a.known.get(ctx, a.options.Store)
	if err != nil {
		return err
	}
	org, err := known.apps.get(name, func() (*hook.Org, error) {
		return store.Read(ctx, a.options.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.App(name) })
	})
	if hook.CodeOf(err) == hook.CodeNotFound || err == nil && !caller.IsOperator() && org.ID != caller.OwnOrgID() {
		return hook.NotFound("application")
	} else if err != nil {
		return err
	}
	if caller.Org, limit.AccountOf(ctx).OrgID = org, org.ID; caller.claim != nil {
		caller.claim.OrgID = org.ID
	}
	return nil
}

// admit charges the request's work to the caller's org from here on, unless that has too many under way.
func (a *Auth) admit(ctx context.Context, caller *Caller) error {
	account := limit.AccountOf(ctx)
	if account.OrgID = caller.orgOrAll(); caller.IsOperator() {
		return nil
	}
	grant, hasRoom := a.options.Requests.TryAcquire(account.OrgID, 1)
	if !hasRoom {
		return hook.Errorf(hook.CodeRateLimited, "the org has too many requests under way; wait for some to end").WithRetryAfter(time.Second)
	}
	account.Keep(grant)
	return nil
}

// reach finds an org that the caller may act in. To an org's key, no other org exists.
func (a *Auth) findOrg(ctx context.Context, caller *Caller, field string, name hook.OrgName) (*hook.Org, error) {
	if err := name.Check(field); err != nil {
		return nil, err
	}
	isOperator := caller.IsOperator()
	if !isOperator && !name.Names(caller.Org) && string(name) != caller.Org.ExternalID {
		return nil, hook.Within(field, hook.NotFound("org"))
	}

	org, err := a.org(ctx, name)
	if code := hook.CodeOf(err); code == hook.CodeNotFound || code == hook.CodeAmbiguousOrg {
		return nil, hook.Within(field, err)
	}
	if err != nil {
		return nil, err
	}
	if !isOperator && org.ID != caller.Org.ID {
		return nil, hook.Within(field, hook.NotFound("org"))
	}
	return org, nil
}

func (a *Auth) org(ctx context.Context, name hook.OrgName) (*hook.Org, error) {
	known, err := a.known.get(ctx, a.options.Store)
	if err != nil {
		return nil, err
	}
	return known.orgs.get(name, func() (*hook.Org, error) {
		return store.Read(ctx, a.options.Store, func(tx *store.Tx) (*hook.Org, error) { return tx.OrgNamed(name) })
	})
}

// forget returns once a change to a key or an org holds for every later request.
func (a *Auth) forget() {
	a.known.drop()
	if a.options.Store.IsShared() {
		time.Sleep(cacheLifetime) // by when the other nodes have forgotten too
	}
}
