// Package auth says who is acting, and what they may do.
//
// A [Principal] is whoever makes a request. It has scopes, which say what it was given. A use case asks for a [Right],
// and [Principal.Require] decides whether the principal's scopes grant that right. The package does no I/O: the
// service finds the key or the session, and makes a principal from it.
package auth

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Principal is whoever makes a request: an API key, a portal user, the command line, or Arauto itself.
// It never changes once it is made. The zero value has no rights.
type Principal struct {
	actor hook.Actor

	// A principal is either on the operator's side, or belongs to the org with the id ownOrgID.
	isOperator bool
	ownOrgID   int64

	scopes []hook.Scope
	// isAdmin says that an org's principal has the role admin, without which some of its scopes have no effect.
	isAdmin bool
	// keysWithheld takes the right to manage keys away from a portal user who would otherwise have it.
	keysWithheld bool
}

// scopeAll grants every right. Only a principal on the operator's side can have it.
const scopeAll hook.Scope = "*"

// ForKey returns the principal of whoever holds an API key.
func ForKey(key *hook.Key) Principal {
	if !key.IsOperatorKey() {
		return Principal{
			actor:    hook.Actor{Type: hook.ByKey, ID: key.ID, Name: key.Name},
			ownOrgID: key.OrgID,
			scopes:   key.Scopes,
			isAdmin:  key.Role == hook.Admin,
		}
	}

	scope := hook.ScopePublish
	if key.Role == hook.Operator {
		scope = scopeAll
	}
	return Principal{
		actor:      hook.Actor{Type: hook.ByOperatorKey, ID: key.ID, Name: key.Name},
		isOperator: true,
		scopes:     []hook.Scope{scope},
	}
}

// PortalGrant is what a portal link gives to the person who opens it.
type PortalGrant struct {
	OrgID int64
	// KeyID is the id of the key that made the link.
	KeyID string
	// User is the person's name in the audit log. It may be empty.
	User       string
	ReadOnly   bool
	ManageKeys bool
}

// ForPortalUser returns the principal of someone who came through a portal link.
// It belongs to the link's org, even if an operator key made the link.
func ForPortalUser(grant PortalGrant) Principal {
	scopes := []hook.Scope{hook.ScopeManage}
	if grant.ReadOnly {
		scopes = []hook.Scope{hook.ScopeReadWebhooks, hook.ScopeReadEvents}
	}
	return Principal{
		actor:        hook.Actor{Type: hook.ByPortal, ID: grant.KeyID, Name: grant.User},
		ownOrgID:     grant.OrgID,
		scopes:       scopes,
		isAdmin:      true,
		keysWithheld: !grant.ManageKeys,
	}
}

// CommandLine returns the principal of a command that opens the database itself. It has every right, because whoever
// can open the database is the operator. The username is the operating system's, and may be empty.
func CommandLine(username string) Principal {
	return Principal{
		actor:      hook.Actor{Type: hook.ByCommandLine, Name: username},
		isOperator: true,
		scopes:     []hook.Scope{scopeAll},
	}
}

// System returns the principal with which Arauto itself publishes what it reads from an outbox or a queue.
// It can publish to any org, and can do nothing else. It has no actor, because publishing is not audited.
func System() Principal {
	return Principal{isOperator: true, scopes: []hook.Scope{hook.ScopePublish}}
}

// Actor returns the principal as the audit log names it.
func (p *Principal) Actor() hook.Actor { return p.actor }

// IsOperator reports whether the principal is on the operator's side, and so may act in any org.
// It does not say what the principal may do there: ask [Principal.Require] for that.
func (p *Principal) IsOperator() bool { return p.isOperator }

// OwnOrgID returns the id of the org that the principal belongs to, or 0 if it is on the operator's side.
func (p *Principal) OwnOrgID() int64 { return p.ownOrgID }

// KeyID returns the id of the API key that the principal's access comes from. For a portal user, that is the key
// that made the link. It is empty for the command line and the system.
func (p *Principal) KeyID() string { return p.actor.ID }
