package broker

import (
	"crypto/x509"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// maxProducers limits the number of cached producers. A producer that is evicted during a send is closed when the
	// send ends. The number of such producers is bounded by the limit on requests in flight.
	maxProducers = 500
	// idleLifetime is how long a producer is kept after its last message.
	idleLifetime = 30 * time.Second
	// maxLifetime is the age at which even a busy producer is replaced, so that a broker cannot make the producer's
	// memory grow without bound.
	maxLifetime = 10 * time.Minute
)

// Pool has a producer for each webhook that has recently sent to a broker.
type Pool struct {
	// kinds are the types of destination that the operator allows.
	kinds map[string]Kind
	guard *guard.Guard
	roots *x509.CertPool

	mu sync.Mutex
	// producers is keyed by the webhook's Ref.
	producers *simplelru.LRU[int64, *pooledProducer]
}

type pooledProducer struct {
	Producer
	webhookRef int64
	// version changes when the webhook or its org's allowed networks change.
	version   string
	createdAt time.Time
	sockets   *sockets
	closeOnce sync.Once

	// The pool's lock guards these fields. idleTimer is nil until the producer is first idle.
	users     int
	idleTimer *time.Timer
}

func (p *pooledProducer) close() {
	p.closeOnce.Do(func() {
		p.sockets.close()
		p.Close()
	})
}

func (p *pooledProducer) stopIdleTimer() {
	if p.idleTimer != nil {
		p.idleTimer.Stop()
	}
}

// NewPool returns a pool for the given kinds, which are keyed by type name. If roots is nil, the pool trusts the
// system's root certificates.
func NewPool(kinds map[string]Kind, addressGuard guard.Guard, roots *x509.CertPool) *Pool {
	producers, _ := simplelru.NewLRU[int64, *pooledProducer](maxProducers, nil) // This fails only for a size below 1.
	pool := &Pool{kinds: kinds, guard: &addressGuard, roots: roots, producers: producers}
	addressGuard.Sockets.OnShortage(pool.CloseIdle)
	return pool
}

// acquire returns a producer for a webhook. The caller must release it.
func (p *Pool) acquire(webhook *hook.Webhook) (*pooledProducer, error) {
	version := fmt.Sprint(webhook.UpdatedAt.UnixMicro(), webhook.AllowNetworks)
	if cached := p.reuse(webhook.Ref, version); cached != nil {
		return cached, nil
	}

	made, err := p.newProducer(*webhook, version)
	if err != nil {
		return nil, err
	}
	if displaced := p.add(made); displaced != nil {
		p.closeIfIdle(displaced)
	}
	return made, nil
}

// reuse acquires the webhook's producer. It returns nil if the webhook has none that is up to date.
func (p *Pool) reuse(webhookRef int64, version string) *pooledProducer {
	p.mu.Lock()
	defer p.mu.Unlock()

	cached, found := p.producers.Get(webhookRef)
	if !found || cached.version != version || time.Since(cached.createdAt) >= maxLifetime {
		return nil
	}
	cached.users++
	cached.stopIdleTimer()
	return cached
}

// newProducer returns a producer with one user. It takes a copy of the webhook, because Describe fills in defaults.
func (p *Pool) newProducer(webhook hook.Webhook, version string) (*pooledProducer, error) {
	if _, err := p.Describe(&webhook); err != nil {
		return nil, err
	}
	orgGuard, err := p.guard.Allowing(webhook.AllowNetworks)
	if err != nil {
		return nil, err
	}
	config, err := guard.TLSConfig(p.roots, webhook.Credentials.TLS)
	if err != nil {
		return nil, err
	}

	sockets := newSockets(orgGuard.Connect)
	producer, err := p.kinds[webhook.Destination.Type].NewProducer(&webhook, Link{Dial: sockets.dial, TLS: config})
	if err != nil {
		return nil, err
	}
	return &pooledProducer{
		Producer:   producer,
		webhookRef: webhook.Ref,
		version:    version,
		createdAt:  time.Now(),
		sockets:    sockets,
		users:      1,
	}, nil
}

// add caches a producer and returns the evicted producer, or nil. It evicts the webhook's previous producer if there is
// one, and otherwise the least recently used producer if the pool is full.
func (p *Pool) add(producer *pooledProducer) *pooledProducer {
	p.mu.Lock()
	defer p.mu.Unlock()

	displaced, found := p.producers.Peek(producer.webhookRef)
	if !found && p.producers.Len() == maxProducers {
		_, displaced, _ = p.producers.RemoveOldest()
	}
	p.producers.Add(producer.webhookRef, producer)
	return displaced
}

// release ends one use of a producer. After the last use, a producer that the pool has dropped is closed.
func (p *Pool) release(producer *pooledProducer) {
	p.mu.Lock()
	producer.users--
	isCached := p.isCached(producer)
	if isCached && producer.users == 0 {
		if producer.idleTimer == nil {
			producer.idleTimer = time.AfterFunc(idleLifetime, func() { p.closeIfIdle(producer) })
		} else {
			producer.idleTimer.Reset(idleLifetime)
		}
	}
	p.mu.Unlock()

	if !isCached {
		p.closeIfIdle(producer)
	}
}

// CloseIdle closes the producers that are not sending.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	all := p.producers.Values()
	p.mu.Unlock()

	for _, producer := range all {
		p.closeIfIdle(producer)
	}
}

func (p *Pool) closeIfIdle(producer *pooledProducer) {
	p.mu.Lock()
	isIdle := producer.users == 0
	if isIdle {
		p.drop(producer)
	}
	p.mu.Unlock()

	if isIdle {
		producer.close()
	}
}

// discard closes a producer even if it is sending.
func (p *Pool) discard(producer *pooledProducer) {
	p.mu.Lock()
	p.drop(producer)
	p.mu.Unlock()

	producer.close()
}

// drop takes a producer out of the pool. The caller has the lock, and closes the producer after unlocking,
// because closing can take a while.
func (p *Pool) drop(producer *pooledProducer) {
	producer.stopIdleTimer()
	if p.isCached(producer) {
		p.producers.Remove(producer.webhookRef)
	}
}

// isCached reports whether a producer is the pool's current one for its webhook. The caller has the lock.
func (p *Pool) isCached(producer *pooledProducer) bool {
	cached, _ := p.producers.Peek(producer.webhookRef)
	return cached == producer
}
