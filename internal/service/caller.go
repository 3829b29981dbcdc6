package service

import (
	"crypto/sha256"
	"fmt"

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
}

// Idempotent makes the caller's next use case happen once under key. The fingerprint tells the same request from another.
// The operator's keys share a namespace in each org, so that a retry still works after the key has changed.
func (c *Caller) Idempotent(key string, fingerprint [sha256.Size]byte) error {
	namespace := c.Key.ID
	if c.Key.IsOperators() {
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
		return hook.Refuse(hook.CodeOrgRequired, "an operator key must name an org here, by its id or external id").At("Arauto-Org")
	}
	return nil
}
