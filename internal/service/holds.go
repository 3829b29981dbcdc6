package service

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Holds lets the operator stop all sending, in one org or in all orgs.
type Holds struct{ options *Options }

// Put starts a hold on the caller's org, or on the whole installation if the caller named no org.
func (s *Holds) Put(ctx context.Context, caller *Caller, reason string) error {
	_, err := commit(ctx, s.options, caller, inOrgIfNamed(caller, auth.Operate), func(tx *change) (*noResult, error) {
		if err := hook.CheckShort("reason", reason); err != nil {
			return nil, err
		}
		hold := &hook.Hold{OrgID: caller.orgOrInstallation(), Reason: reason, By: caller.Actor()}
		if err := tx.PutHold(hold); err != nil {
			return nil, fmt.Errorf("store the hold: %w", err)
		}
		tx.audit(hold.OrgID, "hold.put", holdTarget(caller), auditFields{"reason": shown(reason)}.added())
		return &noResult{}, nil
	})
	return err
}

// Release ends the hold that [Holds.Put] would start for this caller, if there is one. Any other hold stays.
func (s *Holds) Release(ctx context.Context, caller *Caller) error {
	_, err := commit(ctx, s.options, caller, inOrgIfNamed(caller, auth.Operate), func(tx *change) (*noResult, error) {
		orgID := caller.orgOrInstallation()
		wasHeld, err := tx.ReleaseHold(orgID)
		if err != nil {
			return nil, fmt.Errorf("release the hold: %w", err)
		}
		if wasHeld {
			tx.audit(orgID, "hold.release", holdTarget(caller), nil)
		} else {
			tx.skipAudit("there was no hold to release")
		}
		return &noResult{}, nil
	})
	return err
}

// holdTarget names the caller's hold in the audit log.
func holdTarget(caller *Caller) string {
	if caller.Org == nil {
		return "all"
	}
	return decimal(caller.Org.ID)
}

// List returns the holds that apply to the caller's org, or all holds if the caller named no org.
// The hold on the whole installation comes first.
func (s *Holds) List(ctx context.Context, caller *Caller) ([]*hook.Hold, error) {
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	return s.Notice(ctx, caller)
}

// Notice is [Holds.List] for anyone who can sign in. An org learns only when each hold began.
func (s *Holds) Notice(ctx context.Context, caller *Caller) ([]*hook.Hold, error) {
	if err := caller.Require(anySignedIn); err != nil {
		return nil, err
	}

	holds, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]*hook.Hold, error) {
		orgID := caller.orgOrAll()
		if orgID == store.NoOrg {
			return tx.Holds()
		}
		return tx.HoldsOn(orgID)
	})
	if err != nil {
		return nil, fmt.Errorf("list holds: %w", err)
	}

	for _, hold := range holds {
		caller.redactHold(hold)
	}
	return holds, nil
}
