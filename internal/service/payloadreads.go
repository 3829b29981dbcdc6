package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// This file is the one way in which a payload or a receiver's response leaves a use case. Its functions remove those
// for a caller who may not see them. For any other caller on the operator's side, they first write to the audit log.

const (
	payloadReadAction hook.Action = "payload.read"
	// sameReadWithin is how long a repeat of a read makes no new entry.
	sameReadWithin = 5 * time.Minute
)

// payloadRead is something that a caller is about to be shown.
type payloadRead struct {
	// orgID is 0 for what belongs to no org.
	orgID        int64
	target       hook.Target
	isTextSearch bool
}

func readOfEvent(orgID int64, eventID string) payloadRead {
	return payloadRead{orgID: orgID, target: hook.Target{Type: "event", ID: eventID}}
}

func readOfList(orgID int64) payloadRead {
	if orgID == installation {
		return payloadRead{target: hook.Target{Type: "org", ID: "all"}}
	}
	return payloadRead{orgID: orgID, target: hook.Target{Type: "org", ID: decimal(orgID)}}
}

// showEvent prepares one event for a caller.
func (o *Options) showEvent(ctx context.Context, caller *Caller, event *hook.Event) error {
	if !caller.seesPayloads() {
		event.HideData()
		return nil
	}
	if event.Erased {
		return nil
	}
	return o.auditReads(ctx, caller, readOfEvent(event.OrgID, event.ID))
}

// showEvents prepares a list of events for a caller.
func (o *Options) showEvents(ctx context.Context, caller *Caller, events []*hook.Event) error {
	var reads []payloadRead
	for _, event := range events {
		if !caller.seesPayloads() {
			event.HideData()
			continue
		}
		if read := readOfList(event.OrgID); !event.Erased && !slices.Contains(reads, read) {
			reads = append(reads, read)
		}
	}
	return o.auditReads(ctx, caller, reads...)
}

// auditResponses follows [Caller.redactLogs]. It audits a read if any of the logs still has a response.
func (o *Options) auditResponses(ctx context.Context, caller *Caller, read payloadRead, logs ...*hook.DeliveryLog) error {
	for _, log := range logs {
		if slices.ContainsFunc(log.History, showsResponse) {
			return o.auditReads(ctx, caller, read)
		}
	}
	return nil
}

// showsResponse reports whether an attempt has any part of a response other than its status.
func showsResponse(attempt hook.Attempt) bool {
	return attempt.HasResponse() || hook.WithoutServiceMessage(attempt.Error) != attempt.Error
}

// showRejected prepares rejected messages for a caller. A reason may quote its message, so it is hidden with the body.
func (o *Options) showRejected(ctx context.Context, caller *Caller, isList bool, messages ...*hook.RejectedMessage) error {
	var reads []payloadRead
	for _, message := range messages {
		if !caller.seesPayloads() {
			message.HideContent()
			continue
		}
		read := readOfList(message.OrgID)
		if !isList {
			read.target = hook.Target{Type: "rejected_message", ID: decimal(message.ID)}
		}
		if !slices.Contains(reads, read) {
			reads = append(reads, read)
		}
	}
	return o.auditReads(ctx, caller, reads...)
}

// auditReads returns only when the audit log has the reads. If it fails, the caller must be shown nothing.
func (o *Options) auditReads(ctx context.Context, caller *Caller, reads ...payloadRead) error {
	if !caller.ReadsAreAudited() {
		return nil
	}
	for _, read := range reads {
		if err := o.auditRead(ctx, caller.WithoutIdempotency(), read); err != nil {
			return fmt.Errorf("audit the read: %w", err)
		}
	}
	return nil
}

func (o *Options) auditRead(ctx context.Context, caller *Caller, read payloadRead) error {
	// Looking first spares a program that polls the feed a write for each page.
	isRepeat, err := engine.Read(ctx, o.DB, func(tx *store.Tx) (bool, error) { return read.isRepeat(tx, caller) })
	if err != nil || isRepeat {
		return err
	}

	_, err = commit(ctx, o, caller, inInstallation(auth.ReadPayloads), func(tx *change) (*noResult, error) {
		// Another request, perhaps on another node, may have come first.
		isRepeat, err := read.isRepeat(tx.Tx, caller)
		if err != nil {
			return nil, err
		}
		if isRepeat {
			tx.skipAudit("the read has an entry")
			return &noResult{}, nil
		}
		tx.auditTarget(read.orgID, payloadReadAction, read.target, read.changes())
		return &noResult{}, nil
	})
	return err
}

// changes says that a read is a search. The text is never stored, because it may name a person.
func (r payloadRead) changes() map[string]hook.Change {
	if !r.isTextSearch {
		return nil
	}
	return auditFields{"text_search": shown(true)}.added()
}

func (r payloadRead) isRepeat(tx *store.Tx, caller *Caller) (bool, error) {
	entry := hook.AuditEntry{
		OrgID:   r.orgID,
		Actor:   caller.Actor(),
		Action:  payloadReadAction,
		Target:  r.target,
		Changes: r.changes(),
	}
	return tx.Audit().HasLike(entry, tx.Now().Add(-sameReadWithin))
}
