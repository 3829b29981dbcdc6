package source_test

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const pollInterval = 50 * time.Millisecond

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

// backend has the messages of a source in memory.
type backend struct {
	// messages are those that are not settled, oldest first.
	messages []hook.SourceMessage
	// reasons are those of a table's rejected rows.
	reasons []string
	// deliveries counts each time that a queue gives out a message.
	deliveries int

	fetchErr  error
	settleErr error
	// isLockedElsewhere says that another node has a table's lock.
	isLockedElsewhere bool

	// edits orders the test's changes before the pipeline's next call. The pipeline sleeps while the test runs,
	// but the race detector does not know that.
	edits atomic.Int64
}

func (*backend) Probe(context.Context) error { return nil }
func (*backend) Close()                      {}

// memoryTable is a [source.Source] that behaves as the outbox does.
type memoryTable struct {
	*backend
}

func (m *memoryTable) Fetch(context.Context) (*source.Batch, error) {
	m.edits.Load()
	if m.fetchErr != nil {
		return nil, m.fetchErr
	}
	batch := &source.Batch{IsFromTable: true, PollInterval: pollInterval}
	if m.isLockedElsewhere {
		batch.IsStandby = true
		return batch, nil
	}
	for _, message := range m.messages {
		batch.Messages = append(batch.Messages, &source.Message{Part: intake.Read(message)[0]})
	}
	return batch, nil
}

func (m *memoryTable) Settle(_ context.Context, messages []*source.Message) error {
	m.edits.Load()
	if m.settleErr != nil {
		return m.settleErr
	}
	for i, message := range slices.Backward(messages) {
		if message.Outcome == source.Rejected {
			m.reasons = append(m.reasons, message.Reason())
		}
		if message.Outcome != source.Waiting {
			m.messages = slices.Delete(m.messages, i, i+1)
		}
	}
	return nil
}

func (*memoryTable) Release() {}

// memoryQueue is a [source.Queue] that counts its deliveries, as a broker does.
type memoryQueue struct {
	*backend
	fetched int
}

func (m *memoryQueue) Fetch(context.Context) ([]hook.SourceMessage, error) {
	m.edits.Load()
	if len(m.messages) == 0 {
		time.Sleep(pollInterval)
		m.edits.Load()
	}
	if m.fetchErr != nil {
		return nil, m.fetchErr
	}
	m.fetched = len(m.messages)
	m.deliveries += m.fetched
	return slices.Clone(m.messages), nil
}

func (*memoryQueue) Extend(context.Context) error { return nil }

func (m *memoryQueue) Ack(context.Context) error {
	m.edits.Load()
	if m.settleErr != nil {
		return m.settleErr
	}
	m.messages = m.messages[m.fetched:]
	return nil
}
