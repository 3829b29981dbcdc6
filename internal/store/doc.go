// Package store holds all of Arauto's SQL, and no policy. The database is the queue: an event and
// its deliveries are written in one transaction, and so are an attempt and the state that follows from it.
//
// These invariants hold throughout:
//
//   - A write that has returned is on disk.
//   - Whoever writes an org's events, webhooks, queues, deliveries or attempts holds that org's
//     lock until the commit, and locks are taken in order of id. Sequences, delivery ids and feed
//     positions are drawn under the lock, so within an org they rise in commit order.
//     Rate windows, and the removal of expired sessions, alerts, answers and tallies, do without it.
//   - A queue's due time is never later than the next moment that it could send.
//   - Whoever changes a webhook or its deliveries, other than by publishing or by
//     recording an attempt, raises the queue's revision.
//   - An error says whether to try again: see [hook.IsTransient].
package store
