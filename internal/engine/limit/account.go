package limit

import (
	"context"
)

// Unauthenticated is the org id used for a request that has not been authenticated yet.
const Unauthenticated int64 = -1

// Exporting is the org id under which exports read. An export then never waits behind its org's requests while other
// exports wait for it.
const Exporting int64 = -2

// Account says on whose behalf work is done. It is for one goroutine at a time.
type Account struct {
	// OrgID is 0 for the operator outside any org, and for Arauto's own upkeep.
	OrgID int64
	// IsRequest distinguishes the work of an HTTP request from background work, such as sending. Background work
	// never waits behind a request.
	IsRequest bool
	// kept are the grants that a request keeps until its response has been sent.
	kept []Grant
}

type accountKey struct{}

// With returns a context whose work is charged to an account.
func With(ctx context.Context, account *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, account)
}

// AccountOf returns the account in a context. A context without one is Arauto's own upkeep.
func AccountOf(ctx context.Context) *Account {
	if account, ok := ctx.Value(accountKey{}).(*Account); ok {
		return account
	}
	return new(Account)
}

// IsUpkeep reports whether the work is for no request and for no particular org.
func (a *Account) IsUpkeep() bool { return !a.IsRequest && a.OrgID == 0 }

// Keep holds a grant until [Account.Close].
func (a *Account) Keep(grant Grant) { a.kept = append(a.kept, grant) }

// Kept returns the total weight of the account's grants from the given pool.
func (a *Account) Kept(pool *Pool) int64 {
	var weight int64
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

// Close releases all that was kept.
func (a *Account) Close() {
	for i := range a.kept {
		a.kept[i].Release()
	}
}
