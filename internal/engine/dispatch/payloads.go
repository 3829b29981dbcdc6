package dispatch

import (
	"cmp"
	"context"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// payloads holds the data of the large events that are being sent, once for all their webhooks.
type payloads struct {
	store  *store.Store
	memory *limit.Pool

	mu    sync.Mutex
	byRef map[int64]*payload
}

// payload lasts as long as it has users. An event's data changes only by erasure, after which no task asks for it.
type payload struct {
	owner *payloads
	ref   int64
	users int // guarded by owner.mu
	stop  context.CancelFunc
	// loaded is closed once the rest is set.
	loaded chan struct{}
	event  *hook.Event
	err    error
	memory limit.Grant
}

// use returns an event's payload, which may still be waiting for room.
func (p *payloads) use(event *hook.Event) *payload {
	p.mu.Lock()
	defer p.mu.Unlock()
	used := p.byRef[event.Ref]
	if used == nil {
		ctx, stop := context.WithCancel(limit.With(context.Background(), &limit.Account{OrgID: event.OrgID}))
		used = &payload{owner: p, ref: event.Ref, stop: stop, loaded: make(chan struct{})}
		p.byRef[event.Ref] = used
		go used.load(ctx, event.OrgID)
	}
	used.users++
	return used
}

func (p *payload) load(ctx context.Context, orgID int64) {
	defer close(p.loaded)
	// Its size is known only once it has been read.
	if p.memory, p.err = p.owner.memory.Acquire(ctx, orgID, hook.MaxDataBytes); p.err != nil {
		return
	}
	p.err = p.owner.store.View(ctx, func(tx *store.Tx) error {
		found, err := tx.EventsAt([]int64{p.ref}, hook.MaxDataBytes)
		if err != nil || found[0] == nil {
			return cmp.Or(err, hook.NotFound("event"))
		}
		p.event = found[0]
		return nil
	})
	p.memory.Shrink(int64(cmp.Or(p.event, new(hook.Event)).Size()))
}

// release ends a use. It does nothing to a nil payload.
func (p *payload) release() {
	if p == nil {
		return
	}
	p.owner.mu.Lock()
	p.users--
	isLast := p.users == 0
	if isLast {
		delete(p.owner.byRef, p.ref)
	}
	p.owner.mu.Unlock()
	if isLast {
		p.stop()
		<-p.loaded
		p.memory.Release()
	}
}
