package dispatch

import (
	"context"
	"fmt"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/engine"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// isLarge reports whether a task came without its data, because the data is over [store.MaxTaskData].
func isLarge(task *store.Task) bool {
	return task.Event.Data == nil
}

// payloadProgress says whether the runner has a large task's data.
func (r *runner) payloadProgress(task *store.Task) progress {
	switch {
	case r.payload == nil || r.payload.eventRef != task.Event.Ref:
		return missing
	case r.awaitsPayload:
		return pending
	case r.payload.err != nil:
		return denied
	default:
		return ready
	}
}

// loadPayload asks for the next task's data. The runner gets a signal when the data is there.
func (r *runner) loadPayload() {
	event := r.queue.next(false).Event
	r.dropPayload()
	r.payload = r.dispatcher.payloads.use(event)
	r.awaitsPayload = true
}

func (r *runner) dropFailedPayload() {
	if !r.mustStop() && hook.CodeOf(r.payload.err) != hook.CodeNotFound {
		r.dispatcher.Log.Error("cannot read an event's data", "org", r.orgID, "error", r.payload.err)
	}
	r.dropPayload()
	r.queue.stale = true
	r.backOffFor(errorDelay)
}

func (r *runner) dropPayload() {
	if r.awaitsPayload { // The tasks that were set aside for the data will get no signal.
		r.queue.unblock()
	}
	r.payload.release()
	r.payload = nil
	r.awaitsPayload = false
}

// payloads caches the data of the large events that are being sent. All webhooks share one copy of an event.
type payloads struct {
	db     *engine.DB
	memory *limit.Pool

	mu      sync.Mutex
	byEvent map[int64]*payload
}

// payload is one large event. It lasts as long as it has users. It cannot become out of date:
// an event's data changes only by erasure, after which no task asks for the data.
type payload struct {
	owner    *payloads
	eventRef int64
	users    int // guarded by owner.mu
	cancel   context.CancelFunc

	// loaded is closed once the fields below it are set.
	loaded chan struct{}
	event  *hook.Event
	err    error
	memory limit.Grant
}

func newPayloads(database *engine.DB, memory *limit.Pool) *payloads {
	return &payloads{db: database, memory: memory, byEvent: map[int64]*payload{}}
}

// use returns an event's payload, which may still be loading or waiting for room.
func (p *payloads) use(event *hook.Event) *payload {
	p.mu.Lock()
	defer p.mu.Unlock()

	shared := p.byEvent[event.Ref]
	if shared == nil {
		ctx, cancel := context.WithCancel(limit.With(context.Background(), &limit.Account{OrgID: event.OrgID}))
		shared = &payload{owner: p, eventRef: event.Ref, cancel: cancel, loaded: make(chan struct{})}
		p.byEvent[event.Ref] = shared
		go func() {
			shared.err = shared.load(ctx, event.OrgID)
			close(shared.loaded)
		}()
	}
	shared.users++
	return shared
}

func (p *payload) load(ctx context.Context, orgID int64) error {
	// The size is known only after the read, so the payload starts with room for the largest event.
	memory, err := p.owner.memory.Acquire(ctx, orgID, hook.MaxDataBytes)
	if err != nil {
		return fmt.Errorf("wait for memory: %w", err)
	}
	event, err := p.readEvent(ctx)
	if err != nil {
		memory.Release()
		return err
	}

	memory.Shrink(int64(event.Size()))
	p.event = event
	p.memory = memory
	return nil
}

func (p *payload) readEvent(ctx context.Context) (*hook.Event, error) {
	found, err := engine.Read(ctx, p.owner.db, func(tx *store.Tx) ([]*hook.Event, error) {
		return tx.For(limit.AccountOf(ctx).OrgID).Events().At([]int64{p.eventRef}, hook.MaxDataBytes)
	})
	if err != nil {
		return nil, fmt.Errorf("read the event: %w", err)
	}
	if found[0] == nil {
		return nil, hook.NotFound("event")
	}
	return found[0], nil
}

// size returns the bytes of a loaded payload, or zero for a nil payload.
func (p *payload) size() int {
	if p == nil {
		return 0
	}
	return p.event.Size()
}

// release ends one use. It does nothing to a nil payload.
func (p *payload) release() {
	if p == nil {
		return
	}
	p.owner.mu.Lock()
	p.users--
	isLast := p.users == 0
	if isLast {
		delete(p.owner.byEvent, p.eventRef)
	}
	p.owner.mu.Unlock()

	if isLast {
		p.cancel()
		<-p.loaded
		p.memory.Release()
	}
}
