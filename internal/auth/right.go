package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Right is what a use case requires of a principal.
type Right int

// The rights.
const (
	// Operate covers what only the operator may do, such as creating orgs, writing the catalog and putting holds.
	Operate Right = iota
	// Manage covers changes to an org's webhooks and deliveries, and reading its audit log.
	Manage
	// ManageKeys covers an org's keys and portal links.
	ManageKeys
	// ReadWebhooks covers webhooks and their logs, without payloads.
	ReadWebhooks
	// ReadEvents covers events, with their payloads.
	ReadEvents
	// ReadCatalog covers the event types. Every principal of an org has it.
	ReadCatalog
	// Publish covers publishing events.
	Publish
)

// Can reports whether the principal has a right.
func (p *Principal) Can(right Right) bool { return p.Require(right) == nil }

// Require returns nil if the principal has a right, and otherwise an error that names what the principal lacks.
func (p *Principal) Require(right Right) error {
	if p.isOperator {
		return p.requireOfOperator(right)
	}
	if p.ownOrgID == 0 {
		return hook.Errorf(hook.CodeUnauthenticated, "the caller has not been identified")
	}
	return p.requireOfOrg(right)
}

func (p *Principal) requireOfOperator(right Right) error {
	if p.has(scopeAll) {
		return nil
	}
	if right == Publish && p.has(hook.ScopePublish) {
		return nil
	}
	return hook.Errorf(hook.CodeForbidden, "this operator key can only publish")
}

func (p *Principal) requireOfOrg(right Right) error {
	// Whoever manages an org's webhooks can also read them and their events, but cannot publish.
	isManager := p.isAdmin && p.has(hook.ScopeManage)

	switch right {
	case ReadCatalog:
		return nil
	case Publish:
		return p.requireScope(hook.Member, hook.ScopePublish)
	case ReadWebhooks:
		if isManager {
			return nil
		}
		return p.requireScope(hook.Member, hook.ScopeReadWebhooks)
	case ReadEvents:
		if isManager {
			return nil
		}
		return p.requireScope(hook.Admin, hook.ScopeReadEvents)
	case Manage:
		return p.requireScope(hook.Admin, hook.ScopeManage)
	case ManageKeys:
		if p.keysWithheld {
			return hook.Errorf(hook.CodeForbidden, "this portal link does not let its holder manage keys")
		}
		return p.requireScope(hook.Admin, hook.ScopeManage)
	default:
		// This is Operate, or a new right that no rule gives to orgs.
		return hook.Errorf(hook.CodeForbidden, "this needs an operator key")
	}
}

// requireScope checks that an org's principal has a scope, and at least the role that the scope needs.
func (p *Principal) requireScope(leastRole hook.Role, scope hook.Scope) error {
	var missing []string
	if leastRole == hook.Admin && !p.isAdmin {
		missing = append(missing, "the role admin")
	}
	if !p.has(scope) {
		missing = append(missing, "the scope "+string(scope))
	}
	if len(missing) == 0 {
		return nil
	}
	return hook.Errorf(hook.CodeForbidden, "this key lacks %s", strings.Join(missing, " and "))
}

func (p *Principal) has(scope hook.Scope) bool { return slices.Contains(p.scopes, scope) }

// CanRevoke reports whether the principal may revoke a key of an org whose keys it manages.
// The operator's own systems use the keys that can publish, so an org must not be able to cut them off.
func (p *Principal) CanRevoke(key *hook.Key) bool {
	return p.isOperator || !slices.Contains(key.Scopes, hook.ScopePublish)
}

// KeyWarning returns a warning if a key's role leaves all of its scopes without effect, and otherwise "".
func KeyWarning(key *hook.Key) string {
	if key.Role != hook.Member || len(key.Scopes) == 0 {
		return ""
	}
	// A member can use only these scopes. The key may not have its org yet, as in an import.
	if slices.Contains(key.Scopes, hook.ScopeReadWebhooks) || slices.Contains(key.Scopes, hook.ScopePublish) {
		return ""
	}
	return fmt.Sprintf("this key can do nothing but read the catalog, since %s needs the role admin", key.Scopes[0])
}
