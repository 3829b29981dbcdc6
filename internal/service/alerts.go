package service

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Alerts are what an org's admins were told.
type Alerts struct{ options *Options }

// List returns alerts, newest first: all orgs' for an operator who named none.
func (s *Alerts) List(ctx context.Context, caller *Caller, beforeID int64, limit int) (page hook.Page[hook.Alert], err error) {
	if err := caller.Require(auth.ReadWebhooks); err != nil {
		return page, err
	}
	page, err = store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.Page[hook.Alert], error) {
		return tx.Alerts(caller.orgOrAll(), beforeID, limit)
	})
	for _, alert := range page.Items {
		alert.LastError = caller.redactFailure(alert.LastError)
	}
	return page, err
}
