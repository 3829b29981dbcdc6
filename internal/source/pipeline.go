package source

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

const (
	// shutdownGrace is how long a stopping server goes on storing the messages that it has fetched.
	shutdownGrace = 20 * time.Second
	// quietRetryTime is how long transient errors are retried before the source is reported as down.
	quietRetryTime = 5 * time.Second
	// quietRetryDelay is the delay between those retries.
	quietRetryDelay = 250 * time.Millisecond
)

// Pipeline moves the messages of one source into Arauto.
type Pipeline struct {
	// Name identifies the source in metrics, in the log and in rejected messages.
	Name    string
	Source  Source
	Service *service.Sources
	// Postponed is woken when this pipeline has postponed some messages.
	Postponed *Postponed
	Metrics   *telemetry.Metrics
	Log       *slog.Logger
}

// Run reads the source until ctx ends. It keeps retrying during an outage of the source or of the database.
func (p *Pipeline) Run(ctx context.Context) {
	defer p.Source.Close()
	status := newStatus(p.Name, p.Metrics, p.Log)

	for ctx.Err() == nil {
		batch, err := p.runOnce(ctx)
		switch {
		case err == nil:
			sleep(ctx, status.succeeded(batch))
		case ctx.Err() == nil:
			sleep(ctx, status.failed(err))
		}
	}
}

// runOnce fetches, stores and settles one batch, which it returns with the outcome of each message.
func (p *Pipeline) runOnce(ctx context.Context) (*Batch, error) {
	batch, err := p.Source.Fetch(ctx)
	if err != nil {
		return nil, err
	}

	// Finish the batch even during shutdown. Otherwise each restart would increase the broker's delivery count for
	// these messages.
	ctx, cancel := withGrace(ctx, shutdownGrace)
	defer cancel()

	if err := p.storeWithRetries(ctx, batch); err != nil {
		p.Source.Release()
		return nil, fmt.Errorf("store %d messages, which will be retried: %w", len(batch.Messages), err)
	}
	if err := p.Source.Settle(ctx, batch.Messages); err != nil {
		return nil, err
	}
	return batch, nil
}

// storeWithRetries stores a batch, and retries transient errors for quietRetryTime. A briefly busy database then does
// not cause the source to be reported as down.
func (p *Pipeline) storeWithRetries(ctx context.Context, batch *Batch) error {
	giveUpAt := time.Now().Add(quietRetryTime)
	for {
		err := p.store(ctx, batch)
		if err == nil {
			return nil
		}
		if kindOf(err) != transient || time.Now().After(giveUpAt) {
			return err
		}
		sleep(ctx, quietRetryDelay)
	}
}

// store makes all the database writes that must precede settling the batch. If it is called again after an error, it
// continues where it stopped.
func (p *Pipeline) store(ctx context.Context, batch *Batch) error {
	if len(batch.Messages) == 0 {
		return nil
	}
	if err := p.prepare(ctx, batch.Messages); err != nil {
		return err
	}
	if batch.IsFromTable {
		return p.publishByOrg(ctx, batch.Messages)
	}
	if err := p.publishTogether(ctx, batch.Messages); err != nil {
		return err
	}
	return p.keepUnpublished(ctx, batch.Messages)
}

// keepUnpublished stores a queue's rejected and waiting messages, so that the whole batch can be acknowledged.
func (p *Pipeline) keepUnpublished(ctx context.Context, messages []*Message) error {
	var rejected []*hook.RejectedMessage
	var postponed []*hook.PostponedMessage
	for _, message := range messages {
		switch message.Outcome {
		case Rejected:
			rejected = append(rejected, message.asRejected(p.Name))
		case Waiting:
			postponed = append(postponed, message.asPostponed(p.Name))
		}
	}
	if len(rejected) == 0 && len(postponed) == 0 {
		return nil
	}

	if err := p.Service.Keep(ctx, rejected, postponed); err != nil {
		return fmt.Errorf("keep rejected and postponed messages: %w", err)
	}
	if len(postponed) > 0 {
		p.Postponed.wake()
	}
	return nil
}

// withGrace returns a context that is cancelled the given time after its parent is.
func withGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stopWatching := context.AfterFunc(parent, func() {
		sleep(ctx, grace)
		cancel()
	})
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// sleep waits for the delay, or until ctx ends.
func sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}
