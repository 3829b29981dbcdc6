package console

import (
	"errors"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// access is what the form offers in place of a role and scopes.
var access = map[string]hook.Key{
	"manage":  {Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeManage}},
	"events":  {Role: hook.Admin, Scopes: []hook.Scope{hook.ScopeReadWebhooks, hook.ScopeReadEvents}},
	"read":    {Role: hook.Member, Scopes: []hook.Scope{hook.ScopeReadWebhooks}},
	"publish": {Role: hook.Member, Scopes: []hook.Scope{hook.ScopePublish}},
}

func showKeys(v *visit) error {
	found, err := v.Keys.List(v.ctx, v.caller, "", hook.MaxKeysPerOrg)
	if err != nil {
		return err
	}
	return v.render("keys", found.Items)
}

func createKey(v *visit) error {
	rights := access[v.form.Get("access")]
	issued, err := v.Keys.Create(v.ctx, v.caller, strings.TrimSpace(v.form.Get("key_name")), rights.Role, rights.Scopes)
	if refusal, ok := errors.AsType[*hook.Error](err); ok && refusal.Field != "" {
		refusal.Field = map[bool]string{true: "key_name", false: "access"}[refusal.Field == "name"]
	}
	if err != nil {
		return v.refuse(err, showKeys)
	}
	return v.conclude(v.base()+"/keys", outcome{Secret: issued.Text})
}

func revokeKey(v *visit) error {
	return v.done(v.Keys.Revoke(v.ctx, v.caller, v.request.PathValue("key")), v.base()+"/keys", "revoked")
}
