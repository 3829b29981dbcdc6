package broker

import (
	"context"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// fakeKind makes producers that connect to nothing, and records the webhooks whose producers were closed.
type fakeKind struct {
	Kind
	closed []int64
}

func (*fakeKind) Describe(*hook.Webhook, bool) (Description, error) { return Description{}, nil }

func (k *fakeKind) NewProducer(webhook *hook.Webhook, _ Link) (Producer, error) {
	return &fakeProducer{kind: k, webhookRef: webhook.Ref}, nil
}

type fakeProducer struct {
	kind       *fakeKind
	webhookRef int64
}

func (*fakeProducer) Send(context.Context, *hook.Message) (string, error) { return "", nil }

func (p *fakeProducer) Close() {
	p.kind.closed = append(p.kind.closed, p.webhookRef)
}

func TestAFullPoolClosesOnlyTheLeastRecentlyUsedProducer(t *testing.T) {
	kind := &fakeKind{}
	pool := NewPool(map[string]Kind{"fake": kind}, guard.Guard{}, nil)
	defer pool.CloseIdle()
	webhook := func(ref int64) *hook.Webhook {
		return &hook.Webhook{Ref: ref, Destination: hook.Destination{Type: "fake"}}
	}
	send := func(ref int64) {
		expect.Equal(t, pool.Send(t.Context(), webhook(ref), &hook.Message{}, time.Now(), time.Minute).Error, "")
	}

	busy, err := pool.acquire(webhook(0))
	expect.NoError(t, err)
	for ref := int64(1); ref < maxProducers; ref++ {
		send(ref)
	}
	send(1)

	// Webhook 0 is evicted first, but stays open while it sends. Webhook 2 is next, because 1 was used again.
	send(maxProducers)
	send(maxProducers + 1)
	expect.Equal(t, kind.closed, []int64{2})

	pool.release(busy)
	expect.Equal(t, kind.closed, []int64{2, 0})
}
