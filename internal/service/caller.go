package service

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os/user"
	"slices"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Caller is a principal, with the org in which it acts and the conditions that its request carries.
type Caller struct {
	auth.Principal
	// Org is nil for an operator who named no org.
	Org *hook.Org
	// Versions makes a change conditional: its target must have one of these versions. Nil sets no condition.
	Versions []string

	// claim is the request's idempotency key, or nil.
	claim *store.Claim
	// from is the client's address, for the audit log.
	from netip.Addr
	// portalToken is set if the request carried a portal token in place of a key.
	portalToken string
}

// commandLine returns the caller for the commands that open the database themselves.
func commandLine() *Caller {
	return &Caller{Principal: auth.CommandLine(osUsername())}
}

var osUsername = sync.OnceValue(func() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.Username
})

// Idempotent makes the caller's next write happen only once for an idempotency key.
// The fingerprint is a hash of the request, which tells a repeat from another request with the same key.
func (c *Caller) Idempotent(key string, fingerprint [sha256.Size]byte) error {
	if err := hook.CheckName("Idempotency-Key", key); err != nil {
		return err
	}

	// The operator's API keys share one namespace in each org, so that a retry still works after a key is replaced.
	namespace := c.KeyID()
	if c.IsOperator() {
		namespace = "operator"
	}
	orgID := c.orgOrInstallation()
	c.claim = &store.Claim{
		Digest:      sha256.Sum256(fmt.Appendf(nil, "%d %s %s", orgID, namespace, key)),
		Fingerprint: fingerprint,
		OrgID:       orgID,
	}
	return nil
}

// WithoutIdempotency returns a copy of the caller that has no idempotency key.
// Use it for a write that is not the one that the key is for.
func (c *Caller) WithoutIdempotency() *Caller {
	copied := *c
	copied.claim = nil
	return &copied
}

// requireInOrg checks the right for a use case that needs an org. After it succeeds, Org is not nil.
func (c *Caller) requireInOrg(right auth.Right) error {
	if err := c.Require(right); err != nil {
		return err
	}
	if c.Org == nil {
		const message = "an operator key must name an org here, by its id or external id"
		return hook.Errorf(hook.CodeOrgRequired, message).WithField("Arauto-Org")
	}
	return nil
}

// orgOrAll says which orgs a query covers: the caller's org, or all orgs for an operator who named none.
// It is the only way in which a request asks for more than one org's data.
func (c *Caller) orgOrAll() hook.OrgScope {
	if c.Org != nil {
		return hook.OneOrg(c.Org.ID)
	}
	if c.IsOperator() {
		return hook.AllOrgs()
	}
	return hook.OneOrg(c.OwnOrgID())
}

// orgOrInstallation says who owns a record that the caller makes, such as an audit entry or an idempotent response:
// the caller's org, or the installation if the caller acts in no org. It never means "all orgs".
func (c *Caller) orgOrInstallation() int64 {
	if c.Org == nil {
		return installation
	}
	return c.Org.ID
}

// checkVersion rejects a change to something that has changed since the caller read it.
func (c *Caller) checkVersion(noun, version string) error {
	if c.Versions == nil || slices.Contains(c.Versions, version) {
		return nil
	}
	return hook.Errorf(hook.CodeStale, "the %s has changed since it was read; read it again", noun).WithField("If-Match")
}
