package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type key struct {
	ID        string                `json:"id"`
	Key       string                `json:"key,omitempty" doc:"Shown only when the key is made."`
	OrgID     int64                 `json:"org_id"`
	Name      string                `json:"name"`
	Role      hook.Role             `json:"role" enum:"admin,member"`
	Scopes    []hook.Scope          `json:"scopes"`
	Hint      string                `json:"hint" doc:"The key's last characters."`
	CreatedBy rest.Clearable[actor] `json:"created_by" doc:"Null for a key from before this was kept."`
	Warning   string                `json:"warning,omitempty" doc:"Set on a key that can do nothing."`
	CreatedAt time.Time             `json:"created_at"`
}

func (k *key) Location() string { return "/v1/keys/" + k.ID }

var keys = listing[hook.Key, key]{
	List:     "key",
	position: func(k *hook.Key) string { return k.ID },
	view: func(k *hook.Key) key {
		return key{
			ID: k.ID, OrgID: k.OrgID, Name: k.Name, Role: k.Role, Scopes: k.Scopes, Hint: k.Hint, Warning: auth.KeyWarning(k),
			CreatedBy: rest.Clearable[actor]{Given: rest.OrNull(actor(k.CreatedBy))}, CreatedAt: k.CreatedAt,
		}
	},
}

type newKey struct {
	Name   string       `json:"name"`
	Role   hook.Role    `json:"role" enum:"admin,member"`
	Scopes []hook.Scope `json:"scopes" enum:"webhooks:manage,webhooks:read,events:read,events:publish"`
}

type keyPath struct {
	KeyID string `path:"key_id"`
}

func (a api) registerKeys(style *rest.Style) {
	const tag = "Keys"
	rest.Handle(style, rest.Route{
		Pattern: "POST /keys", ID: "createKey", Tag: tag, Summary: "Create an API key", Status: http.StatusCreated,
		Description: needsManage + " Only an operator key can grant events:publish.",
	}, func(ctx context.Context, caller *service.Caller, _ *none, body *newKey) (*key, error) {
		issued, err := a.Keys.Create(ctx, caller, body.Name, body.Role, body.Scopes)
		if err != nil {
			return nil, err
		}
		shown := keys.view(&issued.Key)
		shown.Key = issued.Text
		return &shown, nil
	})
	rest.Handle(style, rest.Route{Pattern: "GET /keys", ID: "listKeys", Tag: tag, Summary: "List API keys", Description: needsManage},
		func(ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none) (*pageOf[key], error) {
			after, err := keys.Position(paging.Cursor)
			if err != nil {
				return nil, err
			}
			return keys.page(a.Keys.List(ctx, caller, after, paging.Limit))
		})
	rest.Handle(style, rest.Route{Pattern: "GET /keys/{key_id}", ID: "getKey", Tag: tag, Summary: "Get an API key", Description: needsManage},
		func(ctx context.Context, caller *service.Caller, path *keyPath, _ *none) (*key, error) {
			return keys.one(a.Keys.Get(ctx, caller, path.KeyID))
		})
	rest.Handle(style, rest.Route{Pattern: "DELETE /keys/{key_id}", ID: "revokeKey", Tag: tag, Summary: "Revoke an API key", Description: needsManage + " Only an operator key can revoke one that has events:publish."},
		func(ctx context.Context, caller *service.Caller, path *keyPath, _ *none) (*none, error) {
			return nil, a.Keys.Revoke(ctx, caller, path.KeyID)
		})
}
