package rabbitmq

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/source"
)

// bufferBytes is the size at which a buffer stops the reading of its connection.
const bufferBytes = 4 * source.FetchBytes

// buffer keeps the messages that have arrived on one connection and have not been fetched.
//
// RabbitMQ limits prefetching only by count, and the library reads whatever is sent. So the buffer limits the bytes
// itself: while it is full the socket is not read, and TCP makes the broker wait.
type buffer struct {
	// The capacity of messages equals the prefetch count, so a send never blocks.
	messages chan bufferedMessage
	// hasEnded is set when the consumer has been cancelled, or its channel closed.
	hasEnded atomic.Bool

	mu      sync.Mutex
	changed *sync.Cond
	bytes   int
	// isDiscarding is set once the connection is closing. Messages that arrive afterwards are dropped.
	isDiscarding bool
}

type bufferedMessage struct {
	message hook.SourceMessage
	tag     uint64
	size    int
}

func newBuffer() *buffer {
	b := &buffer{messages: make(chan bufferedMessage, prefetch)}
	b.changed = sync.NewCond(&b.mu)
	return b
}

// fill moves deliveries into the buffer until there are no more.
func (b *buffer) fill(deliveries <-chan amqp.Delivery, convert func(*amqp.Delivery) hook.SourceMessage) {
	defer b.hasEnded.Store(true)
	for delivery := range deliveries {
		message := convert(&delivery)
		size := message.Size()
		if b.admit(size) {
			b.messages <- bufferedMessage{message: message, tag: delivery.DeliveryTag, size: size}
		}
	}
}

// admit adds a message's size to the buffer's total. It returns false if the connection is closing, and the message
// must then be dropped.
func (b *buffer) admit(size int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes += size
	return !b.isDiscarding
}

// release subtracts the size of a message that has been taken from the buffer.
func (b *buffer) release(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes -= size
	b.changed.Broadcast()
}

// discard unblocks reads and drops later messages, so that the connection can finish closing.
func (b *buffer) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isDiscarding = true
	b.changed.Broadcast()
}

// waitForRoom blocks while the buffer is full, and reports whether it had to wait.
func (b *buffer) waitForRoom() bool {
	b.mu.Lock()
	defer b.mu.Unlock()

	waited := false
	for b.bytes >= bufferBytes && !b.isDiscarding {
		waited = true
		b.changed.Wait()
	}
	return waited
}

// throttle wraps a socket so that its reads block while the buffer is full.
func (b *buffer) throttle(socket net.Conn) net.Conn {
	return &throttledSocket{Conn: socket, buffer: b}
}

type throttledSocket struct {
	net.Conn
	buffer *buffer
}

func (s *throttledSocket) Read(into []byte) (int, error) {
	if s.buffer.waitForRoom() {
		// The broker's heartbeats were not read during the wait, so the library's deadline for them may have passed.
		const threeHeartbeats = 15 * time.Second
		if err := s.SetReadDeadline(time.Now().Add(threeHeartbeats)); err != nil {
			return 0, err
		}
	}
	return s.Conn.Read(into)
}

func (s *throttledSocket) Close() error {
	s.buffer.discard()
	return s.Conn.Close()
}
