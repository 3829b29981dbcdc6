package service

import (
	"cmp"
	"context"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Holds stop all sending, in one org or in every one.
type Holds struct{ options *Options }

// Put begins a hold on the caller's org, or on all if the caller named none.
func (s *Holds) Put(ctx context.Context, caller *Caller, reason string) error {
	if err := cmp.Or(caller.Require(auth.Operate), hook.CheckShort("reason", reason)); err != nil {
		return err
	}
	return enact(ctx, s.options, caller, holding(caller), func(tx *change) error {
		return cmp.Or(tx.PutHold(&hook.Hold{OrgID: caller.orgOrAll(), Reason: reason, By: caller.Actor()}),
			tx.auditOld(caller.orgOrAll(), "hold.put", heldName(caller), auditFields{"reason": shown(reason)}.added()))
	})
}

// Release ends the hold that Put would begin, if it is in force. Any other stays.
func (s *Holds) Release(ctx context.Context, caller *Caller) error {
	return enact(ctx, s.options, caller, holding(caller), func(tx *change) error {
		if released, err := tx.ReleaseHold(caller.orgOrAll()); err != nil || !released {
			return err
		}
		return tx.auditOld(caller.orgOrAll(), "hold.release", heldName(caller), nil)
	})
}

func holding(caller *Caller) access { return inOrgIfNamed(caller, auth.Operate) }

func heldName(caller *Caller) string {
	if caller.Org == nil {
		return "all"
	}
	return decimal(caller.Org.ID)
}

// List returns the holds that bear on the caller's org, or all if the caller named none. The one on all orgs comes first.
func (s *Holds) List(ctx context.Context, caller *Caller) ([]*hook.Hold, error) {
	if err := caller.Require(auth.Operate); err != nil {
		return nil, err
	}
	return s.Notice(ctx, caller)
}

// Notice is [Holds.List] for any caller. An org learns only since when it has been held.
func (s *Holds) Notice(ctx context.Context, caller *Caller) ([]*hook.Hold, error) {
	found, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) ([]*hook.Hold, error) {
		if caller.Org == nil {
			return tx.Holds()
		}
		return tx.HoldsOn(caller.Org.ID)
	})
	for i := 0; i < len(found) && !caller.IsOperator(); i++ {
		found[i] = &hook.Hold{OrgID: caller.Org.ID, Since: found[i].Since}
	}
	return found, err
}
