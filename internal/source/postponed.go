package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// postponedPollInterval is how soon a node finds the messages that another node postponed before it stopped.
const postponedPollInterval = 5 * time.Second

// Postponed is the [Source] of the messages that were taken from queues and could not be published yet.
//
// An org with slow filters would delay every later message in a queue. Its messages are therefore postponed: they are
// stored unchanged and acknowledged. This source reads them back in order, for a few orgs at a time.
//
// Several nodes may read the same messages at once. Each node goes in order, and a message that is published
// twice makes one event.
type Postponed struct {
	sources *service.Sources
	added   chan struct{}
	// lastOrgID is the last org in the previous batch. The next batch starts after it. Zero starts from the first org.
	lastOrgID int64
	// fetched has the stored form of each message in the last batch, in the same order.
	fetched []*hook.PostponedMessage
}

// NewPostponed returns a node's source of postponed messages.
// A node needs this source even if it reads no queue, because an earlier run may have postponed messages.
func NewPostponed(sources *service.Sources) *Postponed {
	return &Postponed{sources: sources, added: make(chan struct{}, 1)}
}

// wake ends the wait of a Fetch that found no messages.
func (p *Postponed) wake() {
	select {
	case p.added <- struct{}{}:
	default:
	}
}

// Fetch implements [Source]. It returns the oldest messages of the next few orgs.
func (p *Postponed) Fetch(ctx context.Context) (*Batch, error) {
	fetched, err := p.sources.NextPostponed(ctx, p.lastOrgID)
	if err != nil {
		return nil, fmt.Errorf("read postponed messages: %w", err)
	}
	p.fetched = fetched

	batch := &Batch{IsFromTable: true}
	if len(fetched) == 0 {
		if p.lastOrgID == 0 {
			p.waitForMessages(ctx)
		}
		p.lastOrgID = 0
		return batch, nil
	}

	for _, stored := range fetched {
		part := intake.Read(stored.Message)[0] // A list of events is split before it is postponed.
		// Use the stored org id, because the name in the message may since have been given to another org.
		part.Event.Org = new(hook.OrgNameOf(stored.OrgID))
		batch.Messages = append(batch.Messages, &Message{Part: part})
	}
	p.lastOrgID = fetched[len(fetched)-1].OrgID
	return batch, nil
}

func (p *Postponed) waitForMessages(ctx context.Context) {
	select {
	case <-p.added:
	case <-time.After(postponedPollInterval):
	case <-ctx.Done():
	}
}

// Settle implements [Source]. It deletes the published messages, and moves the rejected ones to their own table.
func (p *Postponed) Settle(ctx context.Context, messages []*Message) error {
	defer p.Release()

	var settled []service.SettledMessage
	for i, message := range messages {
		if message.Outcome == Waiting {
			continue
		}
		stored := p.fetched[i]
		entry := service.SettledMessage{ID: stored.ID, OrgID: stored.OrgID}
		if message.Outcome == Rejected && !isOrgDeleted(message) {
			entry.Rejected = message.asRejected(stored.Source)
		}
		settled = append(settled, entry)
	}
	if len(settled) == 0 {
		return nil
	}

	removed, err := p.sources.SettlePostponed(ctx, settled)
	if err != nil {
		return fmt.Errorf("remove postponed messages: %w", err)
	}

	// Only the node that removes a message counts it in its metrics.
	for i, message := range messages {
		if !slices.Contains(removed, p.fetched[i].ID) || isOrgDeleted(message) {
			message.Outcome = Waiting
		}
	}
	return nil
}

// isOrgDeleted reports whether a message was rejected because its org is gone. Such a message is dropped.
func isOrgDeleted(message *Message) bool {
	return hook.CodeOf(message.rejection) == hook.CodeNotFound
}

// Release implements [Source]. The messages are still in the table.
func (p *Postponed) Release() {
	p.fetched = nil
}

// Probe implements [Source]. It does nothing, because this source uses only Arauto's database.
func (*Postponed) Probe(context.Context) error { return nil }

// Close implements [Source].
func (*Postponed) Close() {}
