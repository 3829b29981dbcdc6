package limit

import (
	"context"
)

// Unauthenticated stands for the org of every request whose key is not known yet.
const Unauthenticated int64 = -1

// Account says on whose behalf work is done. It is for one goroutine at a time.
type Account struct {
	// OrgID is 0 for the operator outside any org, and for Arauto's own upkeep.
	OrgID int64
	// IsRequest tells an HTTP request's work from Arauto's own, such as sending, which never waits behind it.
	IsRequest bool
	// kept is what a request holds until its answer has been sent.
	kept []Grant
}

type accountKey struct{}

// With returns a context whose work is charged to an account.
func With(ctx context.Context, account *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, account)
}

// AccountOf returns the account of Arauto's own upkeep where ctx has none.
func AccountOf(ctx context.Context) *Account {
	if account, ok := ctx.Value(accountKey{}).(*Account); ok {
		return account
	}
	return new(Account)
}

// Keep holds a grant until [Account.Close].
func (a *Account) Keep(grant Grant) { a.kept = append(a.kept, grant) }

// Kept is how much of a pool the account holds.
func (a *Account) Kept(pool *Pool) (weight int64) {
	for _, grant := range a.kept {
		if grant.pool == pool {
			weight += grant.weight
		}
	}
	return weight
}

// ReleasePool releases what was kept of one pool.
func (a *Account) ReleasePool(pool *Pool) {
	for i := range a.kept {
		if a.kept[i].pool == pool {
			a.kept[i].Release()
		}
	}
}

// Close releases what was kept.
func (a *Account) Close() {
	for i := range a.kept {
		a.kept[i].Release()
	}
}

// Run does work while holding one of a pool's things, for the org in ctx.
func (p *Pool) Run(ctx context.Context, work func()) error {
	return p.RunFor(ctx, AccountOf(ctx).OrgID, work)
}

// RunFor is [Pool.Run] for a given org.
func (p *Pool) RunFor(ctx context.Context, orgID int64, work func()) error {
	grant, err := p.Acquire(ctx, orgID, 1)
	if err == nil {
		defer grant.Release()
		work()
	}
	return err
}
