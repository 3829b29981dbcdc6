package hook

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Role is a key's rank.
type Role string

// Admin and Member are for an org's keys, Operator and Publisher for the operator's.
const (
	Admin     Role = "admin"
	Member    Role = "member"
	Operator  Role = "operator"
	Publisher Role = "publisher"
)

// Scope is a part of the API that an org's key may use.
type Scope string

// The scopes.
const (
	ScopeManage       Scope = "webhooks:manage"
	ScopeReadWebhooks Scope = "webhooks:read"
	ScopeReadEvents   Scope = "events:read"
	ScopePublish      Scope = "events:publish"
)

// Right is what a use case asks of a key.
type Right int

// The rights.
const (
	Operate Right = iota
	Manage
	ReadWebhooks
	ReadEvents
	ReadCatalog
	Publish
	ManageKeys
)

// Key is an API key, less its text, which is shown once and never stored.
type Key struct {
	ID        string
	OrgID     int64 // 0 for the operator's keys
	Name      string
	Role      Role
	Scopes    []Scope
	Hint      string // the end of the text, to tell keys apart
	Digest    KeyDigest
	CreatedAt time.Time
	RevokedAt time.Time
	CreatedBy Actor
	// BarredFromKeys is set only on the key that stands for a portal session.
	BarredFromKeys bool
}

// KeyDigest is what is stored of a key's text. Keys are long and random, so a
// slow password hash would add cost to every request and no safety.
type KeyDigest [sha256.Size]byte

// DigestKey hashes a key's text.
func DigestKey(text string) KeyDigest { return sha256.Sum256([]byte(text)) }

// NewKeyText returns the text of a new key, marked so that a secret scanner can find it.
func NewKeyText(role Role) string {
	if role == Operator || role == Publisher {
		return "arauto_op_" + randomAlphanumeric(40)
	}
	return "arauto_org_" + randomAlphanumeric(40)
}

// CheckKeyText accepts a key that was made elsewhere, if a header can carry it.
func CheckKeyText(field, text string) error {
	if len(text) > MaxNameBytes || !isToken(text) {
		return Invalid(field, "must be 1 to %d visible ASCII characters, with no spaces", MaxNameBytes)
	}
	return nil
}

// Bind makes text the key's text.
func (k *Key) Bind(text string) {
	const hintLength = 4
	k.Digest = DigestKey(text)
	if len(text) >= 4*hintLength {
		k.Hint = text[len(text)-hintLength:]
	}
}

// Check accepts an org's key that is fit to store.
func (k *Key) Check() error {
	if err := CheckName("name", k.Name); err != nil {
		return err
	}
	if err := CheckOneOf("role", k.Role, Admin, Member); err != nil {
		return err
	}
	if len(k.Scopes) == 0 {
		return Invalid("scopes", "needs at least one scope")
	}
	for i, scope := range k.Scopes {
		field := fmt.Sprintf("scopes[%d]", i)
		if err := CheckOneOf(field, scope, ScopeManage, ScopeReadWebhooks, ScopeReadEvents, ScopePublish); err != nil {
			return err
		}
		if slices.Contains(k.Scopes[:i], scope) {
			return Invalid(field, "repeats %s", scope)
		}
	}
	return nil
}

// Warning returns "" unless the key's role leaves all its scopes without effect.
func (k *Key) Warning() string {
	if k.Role != Member || len(k.Scopes) == 0 || slices.ContainsFunc([]Right{ReadWebhooks, ReadEvents, Publish}, func(right Right) bool { return k.Authorize(right) == nil }) {
		return ""
	}
	return fmt.Sprintf("this key can do nothing but read the catalog, since %s needs the role admin", k.Scopes[0])
}

// IsOperatorKey reports whether the key is the operator's rather than an org's.
func (k *Key) IsOperatorKey() bool { return k.OrgID == 0 }

// Authorize returns nil if the key has the right, or a refusal that names what it lacks.
func (k *Key) Authorize(right Right) error {
	switch {
	case k.Role == Operator, k.Role == Publisher && right == Publish:
		return nil
	case k.Role == Publisher:
		return Errorf(CodeForbidden, "this operator key can only publish")
	case right == Operate:
		return Errorf(CodeForbidden, "this needs an operator key")
	case right == ManageKeys && k.BarredFromKeys:
		return Errorf(CodeForbidden, "this portal link does not let its holder manage keys")
	case right == Publish:
		return k.require(Member, ScopePublish)
	case right == ReadCatalog, k.Role == Admin && slices.Contains(k.Scopes, ScopeManage):
		return nil
	case right == ReadWebhooks:
		return k.require(Member, ScopeReadWebhooks)
	case right == ReadEvents:
		return k.require(Admin, ScopeReadEvents)
	default:
		return k.require(Admin, ScopeManage)
	}
}

func (k *Key) require(least Role, scope Scope) error {
	var missing []string
	if least == Admin && k.Role != Admin {
		missing = append(missing, "the role admin")
	}
	if !slices.Contains(k.Scopes, scope) {
		missing = append(missing, "the scope "+string(scope))
	}
	if missing == nil {
		return nil
	}
	return Errorf(CodeForbidden, "this key lacks %s", strings.Join(missing, " and "))
}
