package cli

import (
	"context"
	"strings"

	"github.com/arauto-webhooks/arauto/client"
)

type keyCommand struct {
	remote `embed:""`

	Create keyCreate `cmd:"" help:"Make a key for an org, and print it this once."`
	List   keyList   `cmd:"" help:"List an org's keys."`
	Revoke keyRevoke `cmd:"" help:"End a key."`
}

var keyLayout = layout[client.Key]{
	{"id", true, func(k *client.Key) string { return k.ID }},
	{"key", false, func(k *client.Key) string { return k.Key }},
	{"name", true, func(k *client.Key) string { return k.Name }},
	{"role", true, func(k *client.Key) string { return k.Role }},
	{"scopes", true, func(k *client.Key) string { return strings.Join(k.Scopes, ",") }},
	{"ends in", true, func(k *client.Key) string { return k.Hint }},
	{"created", true, func(k *client.Key) string { return when(k.CreatedAt) }},
	{"by", true, func(k *client.Key) string { return actorOf(k.CreatedBy) }},
}

type keyCreate struct {
	Name   string   `arg:"" help:"What the key is for."`
	Role   string   `default:"admin" help:"admin or member."`
	Scopes []string `default:"webhooks:manage" help:"Any of webhooks:manage, webhooks:read, events:read and events:publish."`
}

func (c *keyCreate) Run(ctx context.Context, api *client.Client, out *output) error {
	key, err := api.CreateKey(ctx, client.NewKey(*c))
	if err == nil && key.Warning != "" {
		out.notef("warning: %s\n", key.Warning)
	}
	return keyLayout.one(out)(key, err)
}

type keyList struct{}

func (*keyList) Run(ctx context.Context, api *client.Client, out *output) error {
	return keyLayout.list(out, api.Keys(ctx), 0)
}

type keyRevoke struct {
	ID string `arg:"" help:"The key's id, as list shows it."`
}

func (c *keyRevoke) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(c.ID, api.RevokeKey(ctx, c.ID))
}
