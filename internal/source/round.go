package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// MaxBatch is the most events that cannot make more deliveries than one batch may.
const MaxBatch = hook.MaxBatchDeliveries / hook.MaxWebhooksPerOrg

// Message is one that a source has fetched.
type Message struct {
	// Event names its org, and has an id, so that publishing it again does nothing.
	Event service.NewEvent
	// Refusal says why it will never be an event. The source sets it for a message that it cannot read.
	Refusal error
	// IsSettled is set once it is on disk or refused. Any other must be fetched again.
	IsSettled bool
}

// Publisher publishes what sources fetch.
type Publisher struct {
	Services *service.Services
	// CommitTime is how long the store takes to commit at present.
	CommitTime func() time.Duration
}

// Round is some messages that are published together: each org's in order, and beside the other orgs'.
// It is short, and an org whose events are slow to publish gets only some of them in, so that it delays no other.
type Round struct {
	*Publisher
	orgs  map[hook.OrgName]*orgMessages
	byID  map[int64]*orgMessages
	names []string
}

type orgMessages struct {
	orgID    int64
	refusal  error // if there is no such org
	isClosed bool
	messages []*Message
}

// NewRound returns an empty round.
func (p *Publisher) NewRound() *Round {
	return &Round{Publisher: p, orgs: map[hook.OrgName]*orgMessages{}, byID: map[int64]*orgMessages{}, names: []string{}}
}

func newCaller() *service.Caller { return &service.Caller{Principal: auth.System()} }

// Add puts a message behind the others of its org, by whichever name.
func (r *Round) Add(ctx context.Context, message *Message) error {
	name := *message.Event.Org
	org := r.orgs[name]
	if org == nil {
		caller := newCaller()
		switch err := r.Services.Auth.Enter(ctx, caller, "org", name); {
		case hook.IsTransient(err):
			return err
		case err != nil:
			org = &orgMessages{refusal: err}
		case r.byID[caller.Org.ID] == nil:
			org = &orgMessages{orgID: caller.Org.ID}
			r.byID[org.orgID] = org
		default:
			org = r.byID[caller.Org.ID]
		}
		r.orgs[name], r.names = org, append(r.names, string(name))
	}
	if message.Refusal = cmp.Or(message.Refusal, org.refusal); message.Refusal != nil {
		message.IsSettled = true
	} else if !org.isClosed {
		org.messages = append(org.messages, message)
	}
	return nil
}

// CloseOrgs has the round take no more of the orgs that it has, since a source is about to skip some of their messages. It returns their names.
func (r *Round) CloseOrgs() []string {
	for _, org := range r.byID {
		org.isClosed = true
	}
	return r.names
}

// Publish settles at least the first message of each org, unless it fails or that message's filters are slow.
// Slow filters go on in the background, and a later round finds their verdicts.
func (r *Round) Publish(ctx context.Context) error {
	endsAt := time.Now().Add(15*time.Millisecond + 4*r.CommitTime())
	var orgs errgroup.Group
	for _, org := range r.byID {
		orgs.Go(func() error {
			return r.publishUntil(limit.With(ctx, &limit.Account{OrgID: org.orgID}), org.messages, endsAt)
		})
	}
	return orgs.Wait()
}

// publishUntil starts with one message, and takes more at a time while that goes well. A refusal sends it back to one, which finds the bad message.
func (r *Round) publishUntil(ctx context.Context, messages []*Message, endsAt time.Time) error {
	limited, cancel := context.WithDeadline(ctx, endsAt)
	defer cancel()
	for size := 1; len(messages) > 0 && ctx.Err() == nil; ctx = limited {
		some := messages[:min(size, len(messages))]
		events := make([]service.NewEvent, len(some))
		for i, message := range some {
			events[i] = message.Event
			events[i].Data = bytes.Clone(message.Event.Data) // which is compacted in place
		}
		_, err := r.Services.Events.TryPublishBatch(ctx, newCaller(), events)
		switch _, isRefusal := errors.AsType[*hook.Error](err); {
		case errors.Is(err, service.ErrStillFiltering), hook.IsTransient(err) && ctx == limited:
			return nil
		case hook.IsTransient(err), err != nil && !isRefusal:
			return err
		case err != nil && len(some) > 1:
			size = 1
			continue
		case err != nil:
			some[0].Refusal = errors.New(strings.TrimPrefix(err.Error(), "events[0]."))
		default:
			size = min(16*size, MaxBatch)
		}
		for _, message := range some {
			message.IsSettled = true
		}
		messages = messages[len(some):]
	}
	return nil
}
