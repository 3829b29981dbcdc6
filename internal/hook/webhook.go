package hook

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

// Payload says whether a delivery carries the event's data.
type Payload string

// The payloads.
const (
	Full Payload = "full"
	Thin Payload = "thin"
)

// DefaultMaxInFlight is a new webhook's cap on requests in flight.
const DefaultMaxInFlight = 16

// Webhook is an org's registered URL and its subscriptions.
type Webhook struct {
	Ref   int64 // the store's own number for it
	OrgID int64
	ID    string
	URL   string // may hold a password: show MaskURL(URL)
	// Destination, unless zero, is where deliveries go, and URL is then only its address to show.
	Destination Destination
	// BatchesAsLines says that its destination takes a batch as JSON Lines.
	BatchesAsLines bool
	// UID is a second name, unique in the org, or "".
	UID         string
	Metadata    Metadata
	Channels    Channels
	Description string
	Patterns    Patterns
	Filter      string // a CEL expression, or ""
	Payload     Payload
	Profile     string
	Ordering    Ordering
	MaxInFlight int
	// MaxRequestsPerSecond is 0 where there is no cap.
	MaxRequestsPerSecond float64
	// APIVersion is the one that it has pinned, or "".
	APIVersion  string
	Transform   Transform
	Batch       Batch
	Overrides   Overrides
	Secrets     Secrets
	Credentials Credentials
	CreatedAt   time.Time
	UpdatedAt   time.Time

	// OrgExternalID and AllowNetworks are its org's.
	OrgExternalID   string
	AllowNetworks   []string
	Queue           Queue
	OldestPendingAt time.Time
	// Held is set under a hold on its org or on all.
	Held bool
	// HasStuckDeliveries is set while a delivery is exhausted, or a lane waits for a retry.
	HasStuckDeliveries bool `json:"Troubled"`
}

// Health is one word for how a webhook stands.
type Health string

// A stopped webhook's health is its status. These are the others.
const (
	Held     Health = "held"
	Failing  Health = "failing"
	Degraded Health = "degraded"
	Idle     Health = "idle"
	Healthy  Health = "healthy"
)

// Health calls a webhook healthy only if it has succeeded and nothing of its is stuck or given up.
func (w *Webhook) Health() Health {
	switch {
	case w.Queue.Status != Enabled:
		return Health(w.Queue.Status)
	case w.Held:
		return Held
	case !w.Queue.FailingSince.IsZero():
		return Failing
	case w.HasStuckDeliveries:
		return Degraded
	case w.Queue.LastSuccessAt.IsZero():
		return Idle
	}
	return Healthy
}

// Version changes whenever a setting or the status does, and not with traffic.
func (w *Webhook) Version() string {
	return versionOf(w.Ref, w.UpdatedAt.UnixMicro(), w.Queue.Status)
}

// versionOf returns a short name for the state that some values are in.
func versionOf(values ...any) string {
	text, _ := json.Marshal(values) // they are plain data
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// Check accepts the settings that can be judged without the network or the profile.
func (w *Webhook) Check() error {
	const minRate, maxRate = 0.00001, 1_000_000
	if err := checkDescription("description", w.Description); err != nil {
		return err
	}
	if err := CheckOneOf("payload", w.Payload, Full, Thin); err != nil {
		return err
	}
	if err := CheckUID("uid", w.UID); err != nil && w.UID != "" {
		return err
	}
	if w.MaxInFlight < 1 || w.MaxInFlight > MaxInFlight {
		return Invalid("max_in_flight", "must be from 1 to %d", MaxInFlight)
	}
	if rate := w.MaxRequestsPerSecond; rate != 0 && !(rate >= minRate && rate <= maxRate) {
		return Invalid("max_requests_per_second", "must be from %.5f to %d, or null for no cap", minRate, maxRate)
	}
	if w.Payload == Thin && w.Transform.Body != "" {
		return Invalid("transform", "cannot go with a thin payload, since it makes the whole body")
	}
	return cmp.Or(w.Transform.Check(), w.Batch.check(), CheckShort("api_version", w.APIVersion), w.Ordering.Check("ordering"), w.Metadata.Check(), w.Channels.Check(), checkText("filter", w.Filter, MaxFilterBytes, "\t\r\n"),
		w.Credentials.Headers.check(), w.Credentials.OAuth2.check(), w.Credentials.TLS.check())
}

// Concurrency is how many requests may be in flight at once.
func (w *Webhook) Concurrency() int {
	if w.Ordering.HasOneLane() {
		return 1
	}
	return w.MaxInFlight
}

// NotBefore is the earliest that the next request may start, going by the
// receiver's Retry-After and the cap on the rate.
func (w *Webhook) NotBefore(now time.Time) time.Time {
	last := w.Queue.LastAttemptAt
	// A last attempt in the future means that the clock was set back, which must not stall the webhook.
	if w.MaxRequestsPerSecond == 0 || last.IsZero() || last.After(now.Add(time.Second)) {
		return w.Queue.RetryAfterUntil
	}
	return Latest(w.Queue.RetryAfterUntil, last.Add(time.Duration(float64(time.Second)/w.MaxRequestsPerSecond)))
}

// MaskURL hides the whole userinfo of a valid URL, since a token is as often
// given as the user name as it is as the password.
func MaskURL(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return url
	}
	return scheme + "://" + Masked + rest[at:]
}
