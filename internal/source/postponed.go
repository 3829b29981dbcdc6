package source

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/service"
)

// Postponed is the [Source] of the messages that were taken from queues, and left on disk because their orgs' filters are slow.
type Postponed struct {
	sources *service.Sources
	added   chan struct{}
	// lastOrgID is the org that had the last turn.
	lastOrgID int64
}

// NewPostponed returns the one that a node needs, even if it reads no queue: an earlier run may have.
func NewPostponed(sources *service.Sources) *Postponed {
	return &Postponed{sources: sources, added: make(chan struct{}, 1)}
}

func (p *Postponed) wake() {
	select {
	case p.added <- struct{}{}:
	default:
	}
}

// Drain implements [Source]. It gives a few orgs their turn.
func (p *Postponed) Drain(ctx context.Context) (tally Tally, err error) {
	const pollInterval = 5 * time.Second // for what a node has left that has stopped since
	isFirstTurn := p.lastOrgID == 0
	if tally.Taken, p.lastOrgID, err = p.sources.CatchUp(ctx, p.lastOrgID); err != nil {
		return Tally{}, err
	}
	if isFirstTurn && p.lastOrgID == 0 {
		select {
		case <-p.added:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
	return tally, nil
}

// Probe implements [Source]. There is only the database to reach.
func (*Postponed) Probe(context.Context) error { return nil }

// Close implements [Source].
func (*Postponed) Close() {}
