package service

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// scope is what a change needs: a right, and the lock of the caller's org or that of the whole installation.
type scope struct {
	right hook.Right
	inOrg bool
}

var (
	managing  = scope{right: hook.Manage, inOrg: true}
	operating = scope{right: hook.Operate}
)

// itself is the caller for what Arauto does on no key's behalf: on the command line, where whoever
// can open the database is the operator, and in opening and closing sessions.
var itself = &Caller{Key: &hook.Key{Role: hook.Operator}}

// commit is the one door through which a use case writes, publishing aside. It checks the caller's right, takes the lock,
// and commits the work together with its answer. Under an idempotency key that has an answer already, it returns that instead.
func commit[Answer any](ctx context.Context, o *Options, caller *Caller, needs scope, work func(*store.Tx) (*Answer, error)) (answer *Answer, err error) {
	lock, refusal := store.NoOrg, caller.Key.Authorize(needs.right)
	if needs.inOrg {
		lock, refusal = caller.orgID(), caller.inOrg(needs.right)
	}
	if refusal != nil {
		return nil, refusal
	}
	err = o.Store.Update(ctx, lock, func(tx *store.Tx) (err error) {
		if answer, err = store.Replay[Answer](tx, caller.claim); answer != nil || err != nil {
			return err
		}
		if answer, err = work(tx); answer == nil || err != nil {
			return err
		}
		return store.Remember(tx, caller.claim, answer)
	})
	return answer, err
}

// enact is [commit] for work that has no answer.
func enact(ctx context.Context, o *Options, caller *Caller, needs scope, work func(*store.Tx) error) error {
	_, err := commit(ctx, o, caller, needs, func(tx *store.Tx) (*struct{}, error) { return &struct{}{}, work(tx) })
	return err
}
