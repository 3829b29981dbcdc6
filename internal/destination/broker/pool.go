package broker

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// mostProducers is where idle ones begin to be closed for new ones. Those in use are bounded by the requests in flight.
	mostProducers = 500
	// A producer is not kept for ever, so that nothing that its broker makes it hold is either.
	idleLifetime, longestLifetime = 30 * time.Second, 10 * time.Minute
)

// Pool has a producer for each webhook that has lately sent to a broker.
type Pool struct {
	// kinds are those that the operator allows.
	kinds map[string]Kind
	guard *guard.Guard
	roots *x509.CertPool

	mu        sync.Mutex
	producers map[int64]*pooled // by webhook
}

type pooled struct {
	Producer
	sockets *sockets
	// version is that of the webhook and its org's networks.
	version string
	since   time.Time
	close   func()

	// These are guarded by the pool's lock.
	users int
	idle  *time.Timer
}

// NewPool returns a pool for some kinds, by their types. It trusts the system's roots if given none.
func NewPool(kinds map[string]Kind, addresses guard.Guard, roots *x509.CertPool) *Pool {
	pool := &Pool{kinds: kinds, guard: &addresses, roots: roots, producers: map[int64]*pooled{}}
	addresses.Sockets.OnShortage(pool.CloseIdle)
	return pool
}

// Normalize is [Kind.Normalize]. It leaves a type that is not allowed for [Pool.Describe] to reject.
func (p *Pool) Normalize(given *hook.Destination, stored hook.Destination) error {
	kind := p.kinds[given.Type]
	if kind == nil {
		return nil
	}
	return hook.Within("destination", kind.Normalize(given, stored))
}

// CheckHeaders is [Kind.CheckHeaders] for a webhook's destination.
func (p *Pool) CheckHeaders(webhook *hook.Webhook, header map[string][]string) error {
	kind := p.kinds[webhook.Destination.Type]
	if kind == nil {
		return nil
	}
	return kind.CheckHeaders(header)
}

// Describe checks a webhook's destination as far as that needs no DNS, and settles what it leaves open.
func (p *Pool) Describe(webhook *hook.Webhook) (Description, error) {
	kind := p.kinds[webhook.Destination.Type]
	if kind == nil {
		allowed := cmp.Or(strings.Join(slices.Sorted(maps.Keys(p.kinds)), ", "), "none")
		return Description{}, hook.Invalid("destination.type", "must be one that the operator has allowed with --destinations: %s", allowed)
	}
	described, err := kind.Describe(webhook, p.guard.AllowHTTP)
	switch {
	case err != nil:
		return described, hook.Within("destination", err)
	case described.IsPlain && p.guard.CheckScheme("http") != nil:
		return described, hook.Errorf(hook.CodeURLRefused, "must use TLS; the operator can allow it not to with --allow-http").WithField("destination")
	case described.IsPlain && webhook.Credentials.TLS != hook.TLS{}:
		return described, hook.Invalid("tls", "needs a destination that uses TLS")
	case webhook.Credentials.OAuth2 != hook.OAuth2{}:
		return described, hook.Invalid("oauth2", "cannot go with a destination")
	}
	_, err = guard.TLSConfig(p.roots, webhook.Credentials.TLS)
	return described, err
}

// CheckHosts has the guard judge the hosts that a webhook's destination names, by their addresses if it may resolve them.
func (p *Pool) CheckHosts(ctx context.Context, webhook *hook.Webhook, mayResolve bool) error {
	described, err := p.Describe(webhook)
	if err != nil {
		return err
	}
	addresses, err := p.guard.Allowing(webhook.AllowNetworks)
	for i := 0; err == nil && i < len(described.Hosts); i++ {
		if err = addresses.CheckHostText(described.Hosts[i]); err == nil && mayResolve {
			err = addresses.CheckHost(ctx, described.Hosts[i])
		}
	}
	if errors.Is(err, guard.ErrOwnFault) {
		return limit.Overloaded(err)
	} else if err != nil {
		return hook.Errorf(hook.CodeURLRefused, "%s", err).WithField("destination")
	}
	return nil
}

// Send makes one attempt, which ends at most timeout after since.
func (p *Pool) Send(ctx context.Context, webhook *hook.Webhook, message *hook.Message, since time.Time, timeout time.Duration) hook.Attempt {
	attempt := hook.Attempt{StartedAt: time.Now()}
	ctx, cancel := context.WithDeadline(ctx, since.Add(timeout))
	defer cancel()
	producer, err := p.take(webhook)
	if err != nil { // the operator has changed what is allowed
		attempt.Fault, attempt.Error = "blocked", err.Error()
		return attempt
	}
	defer p.giveBack(webhook.Ref, producer)
	// Whatever has been given up must not reach the broker after the lane's next message, and a library may not heed ctx.
	defer context.AfterFunc(ctx, func() { p.discard(webhook.Ref, producer) })()

	receipt, err := producer.Send(ctx, message)
	if attempt.Duration = time.Since(attempt.StartedAt); err == nil {
		attempt.StatusCode, attempt.ResponseBody = hook.Acknowledged, []byte(hook.Printable(receipt, hook.MaxURLBytes))
		return attempt
	}
	attempt.Permanent = errors.Is(err, ErrTooLarge) || errors.Is(err, ErrUnfit)
	attempt.TooLarge = attempt.Permanent // so a batch is halved until the event at fault stands alone
	// The libraries hide why they could not connect, or try until the time is up.
	switch cause := producer.sockets.failureSince(attempt.StartedAt); {
	case attempt.Permanent:
		attempt.Fault = "broker"
	case errors.Is(cause, guard.ErrOwnFault):
		attempt.Fault, err = hook.OwnFault, cause
	case errors.Is(cause, guard.ErrBlocked):
		attempt.Fault, err = "blocked", cause
	case cause != nil:
		attempt.Fault, err = "connection", cause
	case ctx.Err() != nil:
		attempt.Fault, err = "timeout", fmt.Errorf("no acknowledgement within %s", timeout)
	default:
		attempt.Fault = "broker"
	}
	attempt.Error = hook.Printable(err.Error(), 2*hook.MaxNameBytes)
	return attempt
}

func (p *Pool) take(webhook *hook.Webhook) (*pooled, error) {
	version := fmt.Sprint(webhook.UpdatedAt.UnixMicro(), webhook.AllowNetworks)
	p.mu.Lock()
	kept, isCrowded := p.producers[webhook.Ref], len(p.producers) >= mostProducers
	if kept != nil && kept.version == version && time.Since(kept.since) < longestLifetime {
		defer p.mu.Unlock()
		kept.users++
		kept.idle.Stop()
		return kept, nil
	}
	p.mu.Unlock()
	if isCrowded {
		p.CloseIdle()
	}
	made, err := p.newProducer(webhook)
	if err != nil {
		return nil, err
	}
	made.version, made.users = version, 1
	made.idle = time.AfterFunc(math.MaxInt64, func() { p.closeIfIdle(webhook.Ref, made) })

	p.mu.Lock()
	replaced := p.producers[webhook.Ref]
	p.producers[webhook.Ref] = made
	p.mu.Unlock()
	if replaced != nil {
		p.closeIfIdle(webhook.Ref, replaced)
	}
	return made, nil
}

func (p *Pool) newProducer(webhook *hook.Webhook) (*pooled, error) {
	webhook = new(*webhook)
	_, describeErr := p.Describe(webhook)
	addresses, networksErr := p.guard.Allowing(webhook.AllowNetworks)
	config, err := guard.TLSConfig(p.roots, webhook.Credentials.TLS)
	if err = cmp.Or(describeErr, networksErr, err); err != nil {
		return nil, err
	}
	made := &pooled{sockets: &sockets{connect: addresses.Connect, open: map[*socket]bool{}}, since: time.Now()}
	made.Producer, err = p.kinds[webhook.Destination.Type].NewProducer(webhook, Link{Dial: made.sockets.dial, TLS: config})
	made.close = sync.OnceFunc(func() {
		made.sockets.close()
		made.Close()
	})
	return made, err
}

func (p *Pool) giveBack(webhookRef int64, producer *pooled) {
	p.mu.Lock()
	producer.users--
	isKept := p.producers[webhookRef] == producer
	if isKept && producer.users == 0 {
		producer.idle.Reset(idleLifetime)
	}
	p.mu.Unlock()
	if !isKept {
		p.closeIfIdle(webhookRef, producer)
	}
}

func (p *Pool) closeIfIdle(webhookRef int64, producer *pooled) { p.remove(webhookRef, producer, false) }
func (p *Pool) discard(webhookRef int64, producer *pooled)     { p.remove(webhookRef, producer, true) }

func (p *Pool) remove(webhookRef int64, producer *pooled, evenInUse bool) {
	p.mu.Lock()
	closes := evenInUse || producer.users == 0
	if closes && p.producers[webhookRef] == producer {
		delete(p.producers, webhookRef)
	}
	p.mu.Unlock()
	if closes {
		producer.idle.Stop()
		producer.close()
	}
}

// CloseIdle closes the producers that are not sending.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	all := maps.Clone(p.producers)
	p.mu.Unlock()
	for webhookRef, producer := range all {
		p.closeIfIdle(webhookRef, producer)
	}
}

// Fields returns, for each type that the operator has allowed, its [Kind.Fields].
func (p *Pool) Fields() map[string][]string {
	fields := map[string][]string{}
	for name, kind := range p.kinds {
		fields[name] = kind.Fields()
	}
	return fields
}
