package console

import (
	"errors"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// keysPage lists an org's API keys, and has the form that creates one.
type keysPage struct {
	Keys []*hook.Key
	// AccessField has the access levels that the visitor may grant.
	AccessField field
}

func (keysPage) templateName() string { return "keys" }

// accessLevel is a role with scopes. The form offers a few levels, which are simpler to choose from.
type accessLevel struct {
	role   hook.Role
	scopes []hook.Scope
}

var accessLevels = map[string]accessLevel{
	"manage":  {hook.Admin, []hook.Scope{hook.ScopeManage}},
	"events":  {hook.Admin, []hook.Scope{hook.ScopeReadWebhooks, hook.ScopeReadEvents}},
	"read":    {hook.Member, []hook.Scope{hook.ScopeReadWebhooks}},
	"publish": {hook.Member, []hook.Scope{hook.ScopePublish}},
}

func showKeys(v *visit) error {
	keys, err := v.Keys.List(v.ctx, v.caller, "", hook.MaxKeysPerOrg)
	if err != nil {
		return err
	}
	return v.render(keysPage{Keys: keys.Items, AccessField: v.field("access", v.grantableLevels()...)})
}

// grantableLevels returns the names of the access levels that the visitor may give to a new key.
func (v *visit) grantableLevels() []string {
	return slices.DeleteFunc([]string{"manage", "events", "read", "publish"}, func(name string) bool {
		level := accessLevels[name]
		return !v.canGrant(&hook.Key{OrgID: v.caller.Org.ID, Role: level.role, Scopes: level.scopes})
	})
}

func createKey(v *visit) error {
	expiresAt, err := v.readTime("expires_at")
	if err != nil {
		return v.showFormAgain(showKeys, err)
	}
	level := accessLevels[v.form.Get("access")]
	key, err := v.Keys.Create(v.ctx, v.caller, service.NewKey{
		Name:      v.form.text("key_name"),
		Role:      level.role,
		Scopes:    level.scopes,
		ExpiresAt: expiresAt,
	})
	if err != nil {
		return v.showFormAgain(showKeys, v.keyFormError(err, "access"))
	}
	return v.redirectWith(v.base()+"/keys", outcome{Secret: key.Text})
}

// keyFormError converts an error about a new key, so that it names the form's input instead of the API's field.
// An error about the role or the scopes is assigned to accessInput.
func (v *visit) keyFormError(err error, accessInput string) error {
	problem, ok := errors.AsType[*hook.Error](err)
	if !ok || problem.Field == "" {
		return err
	}

	renamed := *problem
	switch problem.Field {
	case "expires_at":
		if problem.Code == hook.CodeForbidden {
			return v.fieldError("expires_at", "problem.outlives_maker")
		}
	case "name":
		renamed.Field = "key_name"
	default:
		renamed.Field = accessInput
	}
	return &renamed
}

func revokeKey(v *visit) error {
	if err := v.Keys.Revoke(v.ctx, v.caller, v.request.PathValue("key")); err != nil {
		return err
	}
	return v.redirectDone(v.base()+"/keys", "revoked")
}

// CanRevoke reports whether the visitor may revoke a key.
func (p *view) CanRevoke(key *hook.Key) bool {
	return p.visit.caller.CanRevoke(key)
}

// HasExpired reports whether the given key has expired.
func (p *view) HasExpired(key *hook.Key) bool {
	return key.HasExpired(time.Now())
}
