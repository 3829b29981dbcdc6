package service

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Caller is who is asking, and in which org.
type Caller struct {
	Key *hook.Key
	// Org is nil for an operator who named none.
	Org *hook.Org

	// claim is nil without an idempotency key.
	claim *store.Claim
	// Versions, unless nil, are those that the thing to change must have one of.
	Versions []string
	// actor is set where it is not the key's holder.
	actor hook.Actor
	from  netip.Addr
	// token is set where the caller sent a session's in place of a key.
	token string
}

// Aside returns the caller without its idempotency key, for a change that comes before the one that the key is for.
func (c Caller) Aside() *Caller {
	c.claim = nil
	return &c
}

// Actor is who the audit log says that the caller is.
func (c *Caller) Actor() hook.Actor {
	switch {
	case c.actor.Type != "":
		return c.actor
	case c.Key.IsOperatorKey():
		return hook.Actor{Type: hook.ByOperatorKey, ID: c.Key.ID, Name: c.Key.Name}
	}
	return hook.Actor{Type: hook.ByKey, ID: c.Key.ID, Name: c.Key.Name}
}

// expect refuses a change to something that is no longer as the caller last saw it.
func (c *Caller) expect(noun, version string) error {
	if c.Versions == nil || slices.Contains(c.Versions, version) {
		return nil
	}
	return hook.Errorf(hook.CodeStale, "the %s has changed since it was read; read it again", noun).WithField("If-Match")
}

// Idempotent makes the caller's next use case happen once under key. The fingerprint tells the same request from another.
// The operator's keys share a namespace in each org, so that a retry still works after the key has changed.
func (c *Caller) Idempotent(key string, fingerprint [sha256.Size]byte) error {
	namespace := c.Key.ID
	if c.Key.IsOperatorKey() {
		namespace = "operator"
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", c.orgID(), namespace, key))
	c.claim = &store.Claim{Digest: digest, Fingerprint: fingerprint, OrgID: c.orgID()}
	return hook.CheckName("Idempotency-Key", key)
}

// orgID is the caller's org, or [store.NoOrg].
func (c *Caller) orgID() int64 {
	if c.Org == nil {
		return store.NoOrg
	}
	return c.Org.ID
}

// inOrg authorises a use case that needs an org.
func (c *Caller) inOrg(right hook.Right) error {
	if err := c.Key.Authorize(right); err != nil {
		return err
	}
	if c.Org == nil {
		return hook.Errorf(hook.CodeOrgRequired, "an operator key must name an org here, by its id or external id").WithField("Arauto-Org")
	}
	return nil
}
