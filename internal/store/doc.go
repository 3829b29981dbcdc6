// Package store holds all of Arauto's SQL. The database is the queue: an event
// and its deliveries are written in one transaction, and so are an attempt and
// the state that follows from it.
//
// These invariants hold throughout:
//
//   - A write that has returned is on disk.
//   - Every write to an org's rows holds that org's lock until it commits, and
//     locks are taken in order of id. Sequences, delivery ids and feed positions
//     are drawn under the lock, so within an org they rise in commit order.
//   - A queue's due time is never later than the next moment that it could send.
//   - Whoever changes a webhook or its deliveries, other than by publishing or by
//     recording an attempt, raises the queue's revision.
//   - A database that fails gives a [hook.CodeUnavailable] error.
package store
