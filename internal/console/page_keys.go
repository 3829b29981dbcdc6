package console

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// keysPage lists an org's API keys, and has the form that creates one.
type keysPage struct {
	Keys []*hook.Key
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
	return v.render(keysPage{Keys: keys.Items})
}

func createKey(v *visit) error {
	level := accessLevels[v.form.Get("access")]
	key, err := v.Keys.Create(v.ctx, v.caller, service.NewKey{Name: v.form.text("key_name"), Role: level.role, Scopes: level.scopes})
	if err != nil {
		return v.showFormAgain(showKeys, withKeyInput(err))
	}
	return v.redirectWith(v.base()+"/keys", outcome{Secret: key.Text})
}

// withKeyInput makes an error name the form's input, in place of the API's field.
func withKeyInput(err error) error {
	problem, ok := errors.AsType[*hook.Error](err)
	if !ok || problem.Field == "" {
		return err
	}

	renamed := *problem
	if problem.Field == "name" {
		renamed.Field = "key_name"
	} else {
		renamed.Field = "access"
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
