// Package store holds the SQL for Arauto's tables. It decides nothing: the engine and the services do, and call it.
//
// tx.go lists the groups of methods. Each group serves one table, and starts in the file with its name.
//
// Control data belongs to the installation, and is reached from the transaction itself, as in tx.Orgs().
// Tenant data belongs to an org, and is reached only through [Tx.For] or an explicit [Tx.All]:
//
//	tx.For(orgID).Webhooks().Get(id)
//
// Callers must keep these invariants:
//
//   - Whoever writes an org's events, webhooks, queues, deliveries or attempts holds that org's
//     lock until the commit, and locks are taken in order of id. Sequences, delivery ids and feed
//     positions are drawn under the lock, so within an org they rise in commit order.
//   - Whoever writes orgs, the catalog or the operator's keys holds the installation's lock.
//     Rate windows, and the deletion of [Expired] rows, need no lock.
//
// The store keeps these:
//
//   - A write that has returned is on disk.
//   - A queue's due time is never later than the next moment at which it could send.
//   - A queue's revision rises with every change to its webhook or its deliveries, other than a publish or an outcome.
//   - An error says whether to try again: see [hook.IsTransient].
package store
