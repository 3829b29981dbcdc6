package service

import (
	"context"
	"os/user"
	"strings"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// scope is what a change needs: a right, and the lock of the caller's org or that of the whole installation.
type scope struct {
	right hook.Right
	inOrg bool
}

var (
	managing     = scope{right: hook.Manage, inOrg: true}
	managingKeys = scope{right: hook.ManageKeys, inOrg: true}
	operating    = scope{right: hook.Operate}
)

// commandLine is the caller for what is done on the database itself, where whoever can open that is the operator.
var commandLine = sync.OnceValue(func() *Caller {
	actor := hook.Actor{Type: hook.ByCommandLine}
	if account, err := user.Current(); err == nil {
		actor.Name = account.Username
	}
	return &Caller{Key: &hook.Key{Role: hook.Operator}, actor: actor}
})

// change is a transaction on someone's behalf.
type change struct {
	*store.Tx
	caller *Caller
}

// audit records what the change did, in its own transaction.
func (c *change) audit(orgID int64, action hook.Action, targetID string, changes map[string]hook.Change) error {
	targetType, _, _ := strings.Cut(string(action), ".")
	entry := hook.AuditEntry{OrgID: orgID, Actor: c.caller.Actor(), Action: action, Target: hook.Target{Type: targetType, ID: targetID}, Changes: shorten(changes)}
	if c.caller.from.IsValid() {
		entry.IP = c.caller.from.Unmap().String()
	}
	return c.Audit(entry)
}

// commit is the one door through which a use case writes, publishing aside. It checks the caller's right, takes the lock, and commits
// the work together with its answer and its audit entries. Under an idempotency key that has an answer already, it returns that instead.
func commit[Answer any](ctx context.Context, o *Options, caller *Caller, needs scope, work func(*change) (*Answer, error)) (answer *Answer, err error) {
	lock, refusal := store.NoOrg, caller.Key.Authorize(needs.right)
	if needs.inOrg {
		lock, refusal = caller.orgID(), caller.inOrg(needs.right)
	}
	if refusal != nil {
		return nil, refusal
	}
	err = o.Store.Update(ctx, lock, func(tx *store.Tx) (err error) {
		if answer, err = store.Recall[Answer](tx, caller.claim); answer != nil || err != nil {
			return err
		}
		if answer, err = work(&change{tx, caller}); answer == nil || err != nil {
			return err
		}
		return store.Remember(tx, caller.claim, answer)
	})
	return answer, err
}

// enact is [commit] for work that has no answer.
func enact(ctx context.Context, o *Options, caller *Caller, needs scope, work func(*change) error) error {
	_, err := commit(ctx, o, caller, needs, func(tx *change) (*struct{}, error) { return &struct{}{}, work(tx) })
	return err
}
