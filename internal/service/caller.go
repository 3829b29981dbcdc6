package service

import (
	"context"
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

	idempotencyKey string
	fingerprint    [sha256.Size]byte
}

// Idempotent makes the caller's next use case happen once under key. The
// fingerprint tells the same request from another.
func (c *Caller) Idempotent(key string, fingerprint [sha256.Size]byte) error {
	c.idempotencyKey, c.fingerprint = key, fingerprint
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

// claim is nil without an idempotency key. The operator's keys share a namespace
// in each org, so that a retry still works after the key has changed.
func (c *Caller) claim() *store.Claim {
	if c.idempotencyKey == "" {
		return nil
	}
	namespace := c.Key.ID
	if c.Key.IsOperators() {
		namespace = "operator"
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", c.orgID(), namespace, c.idempotencyKey))
	return &store.Claim{Digest: digest, Fingerprint: c.fingerprint, OrgID: c.orgID()}
}

// once runs work under an org's lock and remembers its answer in the same commit,
// unless the claim has an answer already.
func once[Answer any](ctx context.Context, s *store.Store, orgID int64, claim *store.Claim, work func(*store.Tx) (*Answer, error)) (answer *Answer, err error) {
	err = s.Update(ctx, orgID, func(tx *store.Tx) (err error) {
		if answer, err = store.Replay[Answer](tx, claim); answer != nil || err != nil {
			return err
		}
		if answer, err = work(tx); err != nil {
			return err
		}
		return store.Remember(tx, claim, answer)
	})
	return answer, err
}
