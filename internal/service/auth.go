package service

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Auth identifies callers, and finds the orgs in which they act.
type Auth struct {
	options   *Options
	directory *directoryCache

	badKeys meter[netip.Prefix]
	// throttledLookups lets only one key lookup at a time reach the database from networks that send many bad keys.
	throttledLookups *semaphore.Weighted
}

func newAuth(options *Options) *Auth {
	return &Auth{
		options:          options,
		directory:        newDirectoryCache(options.DB),
		throttledLookups: semaphore.NewWeighted(1),
	}
}

// badKeysPerMinute is how many unknown keys a network may send before it is throttled.
const badKeysPerMinute = 20

// Identify returns the caller who holds an API key or a portal token. A good key works from any address, even a
// throttled one, because many callers may share a proxy with someone who sends bad keys.
func (a *Auth) Identify(ctx context.Context, keyText string, from netip.Addr) (*Caller, error) {
	if keyText == "" {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "send a key, as Authorization: Bearer KEY or X-API-Key: KEY")
	}

	caller, err := a.keyHolder(ctx, keyText, from)
	if isNotFound(err) && strings.HasPrefix(keyText, a.options.portalTokenPrefix()) {
		caller, err = a.portalTokenHolder(ctx, keyText, from)
	}
	if isNotFound(err) {
		return nil, a.rejectKey(from)
	}
	if err != nil {
		return nil, err
	}

	if err := a.admit(ctx, caller); err != nil {
		return nil, err
	}
	return caller, nil
}

// keyHolder returns the caller who holds an API key. A revoked key is not found.
func (a *Auth) keyHolder(ctx context.Context, keyText string, from netip.Addr) (*Caller, error) {
	known, err := a.directory.get(ctx)
	if err != nil {
		return nil, err
	}
	digest := hook.DigestKey(keyText)
	key, err := known.keys.get(digest, func() (*hook.Key, error) {
		return a.readKey(ctx, digest, from)
	})
	if err != nil {
		return nil, err
	}
	if !key.RevokedAt.IsZero() {
		return nil, hook.NotFound("key")
	}

	caller := &Caller{Principal: auth.ForKey(key), from: from}
	if caller.IsOperator() {
		return caller, nil
	}
	caller.Org, err = known.orgWithID(ctx, key.OrgID)
	if err != nil {
		return nil, err
	}
	return caller, nil
}

func (a *Auth) readKey(ctx context.Context, digest hook.KeyDigest, from netip.Addr) (*hook.Key, error) {
	if a.badKeys.count(networkOf(from), time.Now()) >= badKeysPerMinute {
		if err := a.throttledLookups.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer a.throttledLookups.Release(1)
	}
	return engine.Read(ctx, a.options.DB, func(tx *store.Tx) (*hook.Key, error) {
		return tx.KeyWithDigest(digest)
	})
}

func (a *Auth) portalTokenHolder(ctx context.Context, token string, from netip.Addr) (*Caller, error) {
	caller, err := a.options.readSessionHolder(ctx, token, activeSession, from)
	if err != nil {
		return nil, err
	}
	caller.portalToken = token
	return caller, nil
}

// rejectKey counts a bad key against the network that sent it, and returns the error for it.
func (a *Auth) rejectKey(from netip.Addr) error {
	now := time.Now()
	sent := a.badKeys.add(networkOf(from), now)
	if sent.count > badKeysPerMinute {
		const message = "the key is unknown or revoked, and this address has sent too many such keys"
		return hook.Errorf(hook.CodeRateLimited, message).WithRetryAfter(sent.endsAt.Sub(now))
	}
	return hook.Errorf(hook.CodeUnauthenticated, "the key is unknown or revoked")
}

// networkOf returns an IPv4 address itself, or the /64 of an IPv6 address, because an IPv6 client can
// choose any address in its /64.
func networkOf(address netip.Addr) netip.Prefix {
	const ipv6ClientBits = 64

	address = address.Unmap()
	network, _ := address.Prefix(min(ipv6ClientBits, address.BitLen())) // The length is always in range.
	return network
}

// admit charges the rest of the request's work to the caller's org.
// It rejects the request if the org already has too many under way.
func (a *Auth) admit(ctx context.Context, caller *Caller) error {
	account := limit.AccountOf(ctx)
	account.OrgID = caller.orgOrInstallation()
	if caller.IsOperator() {
		return nil
	}

	grant, hasRoom := a.options.DB.Limits.Requests.TryAcquire(account.OrgID, 1)
	if !hasRoom {
		const message = "the org has too many requests under way; wait for some to end"
		return hook.Errorf(hook.CodeRateLimited, message).WithRetryAfter(time.Second)
	}
	account.Keep(grant)
	return nil
}

// Enter makes the caller act in the org that it names. The field is where the request gave the name.
func (a *Auth) Enter(ctx context.Context, caller *Caller, field string, name hook.OrgName) error {
	org, err := a.findOrg(ctx, caller, field, name)
	if err != nil {
		return err
	}
	caller.Org = org
	limit.AccountOf(ctx).OrgID = org.ID
	return nil
}

// EnterByAlias is like [Auth.Enter], for an API style that names the org by an alias in the request's path. Such a
// style sets the idempotency key before the org is known, so EnterByAlias also gives the key to the org.
func (a *Auth) EnterByAlias(ctx context.Context, caller *Caller, alias hook.OrgAlias) error {
	known, err := a.directory.get(ctx)
	if err != nil {
		return err
	}
	org, err := known.orgWithAlias(ctx, alias)
	if err != nil {
		return err
	}
	if !caller.IsOperator() && org.ID != caller.OwnOrgID() {
		return hook.NotFound("org")
	}

	caller.Org = org
	limit.AccountOf(ctx).OrgID = org.ID
	if caller.claim != nil {
		caller.claim.OrgID = org.ID
	}
	return nil
}

// findOrg returns an org in which the caller may act. For a caller who belongs to an org, no other org exists.
func (a *Auth) findOrg(ctx context.Context, caller *Caller, field string, name hook.OrgName) (*hook.Org, error) {
	if err := name.Check(field); err != nil {
		return nil, err
	}
	// Another org's name is rejected before the lookup, whose error could reveal that the org exists.
	if !caller.IsOperator() && !name.Names(caller.Org) && string(name) != caller.Org.ExternalID {
		return nil, hook.Within(field, hook.NotFound("org"))
	}

	known, err := a.directory.get(ctx)
	if err != nil {
		return nil, err
	}
	org, err := known.orgNamed(ctx, name)
	if isNotFound(err) || hook.CodeOf(err) == hook.CodeAmbiguousOrg {
		return nil, hook.Within(field, err)
	}
	if err != nil {
		return nil, err
	}
	if !caller.IsOperator() && org.ID != caller.Org.ID {
		return nil, hook.Within(field, hook.NotFound("org"))
	}
	return org, nil
}

// invalidate returns once every later request, on any node, will see a change to a key, an org or an enforced schema.
func (a *Auth) invalidate() {
	a.directory.drop()
	if a.options.DB.IsShared() {
		// The other nodes check their directories at least this often.
		time.Sleep(cacheLifetime)
	}
}
