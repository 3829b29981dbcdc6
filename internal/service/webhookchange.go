package service

import (
	"context"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"time"

	"cmp"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// WebhookChange names the settings to give a webhook. Nil leaves one as it is.
type WebhookChange struct {
	URL *string
	// Destination takes the place of a URL, and a URL that of a destination.
	Destination          *hook.Destination
	Events               *[]string
	Description          *string
	Payload              *hook.Payload
	Profile              *string
	Ordering             *hook.Ordering
	MaxInFlight          *int
	MaxRequestsPerSecond *float64
	Filter               *string
	UID                  *string
	Metadata             *hook.Metadata
	Channels             *hook.Channels
	APIVersion           *string
	Transform            *hook.Transform
	Batch                *hook.Batch
	// Timeout and RetrySchedule are the operator's to change. "" and a nil list go back to the profile's.
	Timeout       *string
	RetrySchedule *[]string
	// FromCatalog refuses Events that are new to the webhook and not in the catalog, "*" aside.
	FromCatalog bool
	// HeaderPatch sets some headers, and removes those whose value is nil.
	HeaderPatch map[string]*string
	// KeepsHeaders lets the stored headers go with the URL to another host. It counts only for the operator, who can read them anyway.
	KeepsHeaders bool
	// Each of these is replaced whole, and removed by its zero value.
	Headers *hook.Headers
	OAuth2  *hook.OAuth2
	TLS     *hook.TLS
}

// checkAddresses has the guard judge each URL that is new to the webhook.
func (c *WebhookChange) checkAddresses(current *hook.Webhook, check func(field, url string, allowNetworks []string) error) error {
	if c.URL != nil && *c.URL != "" {
		if err := check("url", *c.URL, current.AllowNetworks); err != nil {
			return err
		}
	}
	if c.OAuth2 == nil || *c.OAuth2 == (hook.OAuth2{}) || c.OAuth2.TokenURL == current.Credentials.OAuth2.TokenURL {
		return nil
	}
	return check("oauth2.token_url", c.OAuth2.TokenURL, current.AllowNetworks)
}

func (s *Webhooks) checkAddresses(ctx context.Context, change *WebhookChange, current *hook.Webhook) error {
	if err := change.checkPasted(current); err != nil { // or DNS would get the blame
		return err
	}
	if change.Destination != nil && !change.Destination.IsZero() {
		proposed := *current
		if err := s.options.aim(change, &proposed); err != nil {
			return err
		}
		return s.options.Destinations.Brokers.CheckHosts(ctx, &proposed, true)
	}
	return change.checkAddresses(current, func(field, address string, allowNetworks []string) error {
		return s.options.Destinations.HTTP.CheckAddress(ctx, field, address, allowNetworks)
	})
}

// checkPasted passes over what is stored already, which goes on working as it is.
func (c *WebhookChange) checkPasted(current *hook.Webhook) (err error) {
	check := func(accept func(field, text string) error, field, given, stored string) {
		if err == nil && given != stored {
			err = accept(field, given)
		}
	}
	stored := current.Credentials
	given := c.credentials(stored)
	check(hook.CheckPasted, "url", *cmp.Or(c.URL, &current.URL), current.URL)
	check(hook.CheckPasted, "oauth2.token_url", given.OAuth2.TokenURL, stored.OAuth2.TokenURL)
	check(hook.CheckPasted, "oauth2.client_id", given.OAuth2.ClientID, stored.OAuth2.ClientID)
	check(hook.CheckPasted, "oauth2.client_secret", given.OAuth2.ClientSecret, stored.OAuth2.ClientSecret)
	check(hook.CheckPasted, "oauth2.audience", given.OAuth2.Audience, stored.OAuth2.Audience)
	check(hook.CheckVisible, "oauth2.scope", given.OAuth2.Scope, stored.OAuth2.Scope)
	for _, name := range given.Headers.Names() { // HTTP drops the spaces around a value, and quotes may belong to it
		check(hook.CheckVisible, hook.HeaderField(name), given.Headers[name], stored.Headers.Get(name))
	}
	return err
}

func (c *WebhookChange) credentials(stored hook.Credentials) hook.Credentials {
	given := stored
	assign(&given.Headers, c.Headers)
	if unpatched := given.Headers; len(c.HeaderPatch) > 0 {
		given.Headers = hook.Headers{}
		maps.Copy(given.Headers, unpatched)
	}
	for name, value := range c.HeaderPatch {
		for other := range stored.Headers {
			if strings.EqualFold(name, other) && c.HeaderPatch[other] == nil {
				delete(given.Headers, other)
			}
		}
		if value != nil {
			given.Headers[name] = *value
		}
	}
	assign(&given.OAuth2, c.OAuth2)
	assign(&given.TLS, c.TLS)
	for _, pem := range []*string{&given.TLS.ClientCertificate, &given.TLS.ClientKey, &given.TLS.CA} {
		*pem = strings.TrimSpace(strings.NewReplacer("\ufeff", "", "\r\n", "\n").Replace(*pem))
	}
	return given.Unmasked(stored)
}

// checkMove keeps stored credentials from going to another host, where whoever moved the webhook could read them.
func (c *WebhookChange) checkMove(current, changed *hook.Webhook) error {
	if c.KeepsHeaders {
		c = &WebhookChange{OAuth2: c.OAuth2, Headers: new(hook.Headers)}
	}
	moves := func(from, to string) bool {
		before, beforeErr := url.Parse(from)
		after, afterErr := url.Parse(to)
		return beforeErr == nil && afterErr == nil && from != "" && !strings.EqualFold(before.Hostname(), after.Hostname())
	}
	const again = "must be given again, or removed, when the host changes"
	stored := current.Credentials
	moved := moves(current.URL, changed.URL)
	if !current.Destination.IsZero() || !changed.Destination.IsZero() { // where one host has many people's queues
		moved = current.URL != "" && current.URL != changed.URL
	}
	headers, oauth2 := *cmp.Or(c.Headers, new(stored.Masked().Headers)), *cmp.Or(c.OAuth2, new(stored.Masked().OAuth2))
	switch {
	case moved && slices.Contains(slices.Collect(maps.Values(headers)), hook.Masked):
		return hook.Invalid("headers", again)
	case oauth2.ClientSecret == hook.Masked && (moved || moves(stored.OAuth2.TokenURL, oauth2.TokenURL)):
		return hook.Invalid("oauth2.client_secret", again)
	}
	return nil
}

func (c *WebhookChange) checkCatalog(tx *store.Tx, had hook.Patterns) error {
	if !c.FromCatalog || c.Events == nil {
		return nil
	}
	if _, err := hook.ParsePatterns("events", *c.Events); err != nil {
		return err
	}
	missing, err := tx.Uncatalogued(slices.DeleteFunc(slices.Clone(*c.Events), func(name string) bool { return name == "*" || slices.Contains(had, hook.Pattern(name)) }))
	if err == nil && len(missing) > 0 {
		return hook.Invalid("events", "names types that the catalog lacks: %s", hook.Printable(strings.Join(missing, ", "), hook.MaxDescriptionBytes))
	}
	return err
}

// checkExpressions is apart from apply so that it can be done before the org's lock is taken.
func (c *WebhookChange) checkExpressions() (err error) {
	if c.Filter != nil {
		if c.Filter = new(strings.TrimSpace(*c.Filter)); *c.Filter != "" {
			_, err = expr.CompileFilter(*c.Filter)
		}
	}
	if c.Transform != nil && err == nil {
		err = expr.CheckTransform(*c.Transform)
	}
	return err
}

func (c *WebhookChange) overrides(stored hook.Overrides) (_ hook.Overrides, err error) {
	if c.Timeout != nil {
		if stored.Timeout = 0; *c.Timeout != "" {
			stored.Timeout, err = hook.ParseDuration("timeout", *c.Timeout, hook.MaxTimeout)
		}
	}
	switch {
	case c.RetrySchedule == nil, err != nil:
	case len(*c.RetrySchedule) > hook.MaxRetries:
		err = hook.Errorf(hook.CodeLimitExceeded, "has %d pauses; the limit is %d", len(*c.RetrySchedule), hook.MaxRetries).WithField("retry_schedule")
	default:
		stored.RetrySchedule, err = hook.ParseSchedule(*c.RetrySchedule)
	}
	return stored, err
}

// authorize lets an org's key send the operator's settings only as they are, as a program does that writes back what it read.
func (c *WebhookChange) authorize(caller *Caller, stored hook.Overrides) error {
	switch wanted, err := c.overrides(stored); {
	case err != nil, caller.IsOperator():
		return err
	case wanted.Timeout != stored.Timeout:
		return hook.Within("timeout", caller.Require(auth.Operate))
	case !reflect.DeepEqual(wanted.RetrySchedule, stored.RetrySchedule):
		return hook.Within("retry_schedule", caller.Require(auth.Operate))
	}
	return nil
}

// aim gives a webhook its URL or its destination, and its credentials.
func (o *Options) aim(change *WebhookChange, webhook *hook.Webhook) (err error) {
	before := *webhook
	url, destination := *cmp.Or(change.URL, new("")), *cmp.Or(change.Destination, &before.Destination)
	switch isNewURL := url != "" && url != before.URL; {
	case isNewURL && change.Destination != nil && !destination.IsZero():
		return hook.Invalid("destination", "cannot go with url")
	case isNewURL:
		webhook.URL, webhook.Destination = url, hook.Destination{}
	case !destination.IsZero():
		if change.Destination != nil {
			if err := o.Destinations.Brokers.Normalize(&destination, before.Destination); err != nil {
				return err
			}
		}
		webhook.Destination, err = destination.Unmasked(before.Destination)
	case !before.Destination.IsZero(), before.URL == "", change.URL != nil && url == "":
		return hook.Invalid("url", "is required")
	}
	if webhook.Credentials = change.credentials(before.Credentials); err != nil {
		return err
	}
	return cmp.Or(o.Destinations.Settle(webhook), change.checkMove(&before, webhook))
}

// apply makes every check but those of the addresses and the expressions.
func (o *Options) apply(change *WebhookChange, webhook *hook.Webhook) (err error) {
	if err := change.checkPasted(webhook); err != nil {
		return err
	}
	unreachable := o.aim(change, webhook)
	earlierTransform := webhook.Transform
	assign(&webhook.Description, change.Description)
	assign(&webhook.Payload, change.Payload)
	assign(&webhook.Profile, change.Profile)
	assign(&webhook.Ordering, change.Ordering)
	assign(&webhook.MaxInFlight, change.MaxInFlight)
	assign(&webhook.MaxRequestsPerSecond, change.MaxRequestsPerSecond)
	assign(&webhook.Filter, change.Filter)
	assign(&webhook.UID, change.UID)
	assign(&webhook.APIVersion, change.APIVersion)
	assign(&webhook.Transform, change.Transform)
	assign(&webhook.Batch, change.Batch)
	change.applyStarter(webhook, earlierTransform)
	if webhook.Overrides, err = change.overrides(webhook.Overrides); err != nil {
		return err
	}
	assignMap(&webhook.Metadata, change.Metadata)
	if change.Channels != nil {
		webhook.Channels = append(hook.Channels{}, *change.Channels...)
	}
	if webhook.URL == "" {
		return unreachable
	}
	if change.Events != nil {
		if webhook.Patterns, err = hook.ParsePatterns("events", *change.Events); err != nil {
			return err
		}
	}
	if err := webhook.Check(); err != nil {
		return err
	}
	chosen, err := o.Profiles.Find("profile", webhook.Profile)
	if err != nil {
		return err
	}
	if err := chosen.Check(webhook); err != nil {
		return err
	}
	if unreachable != nil {
		return unreachable
	}
	// A webhook that was stored with too many headers can still be paused, or changed in other ways.
	if change.Destination == nil && change.Profile == nil && change.Headers == nil && change.HeaderPatch == nil {
		return nil
	}
	return o.checkDestinationHeaders(webhook, chosen)
}

// NewWebhook is a webhook to register. Nil leaves a setting to its profile or to Arauto.
type NewWebhook struct {
	WebhookChange
	Signing      *hook.Signing
	Secret       *string
	NextSequence *int64
	// ID is made up if empty, and Status is then enabled.
	ID     string
	Status hook.Status
}

func (o *Options) draft(orgID int64, request NewWebhook) (*hook.Webhook, error) {
	webhook := &hook.Webhook{
		OrgID: orgID, ID: cmp.Or(request.ID, hook.NewWebhookID()), Payload: hook.Full, Profile: o.DefaultProfile, MaxInFlight: hook.DefaultMaxInFlight,
		Queue: hook.Queue{Status: hook.Enabled},
	}
	switch request.Status {
	case "", hook.Enabled:
	case hook.Paused, hook.Disabled:
		webhook.Queue.Stop(request.Status, hook.Manual, time.Now())
	default:
		return nil, hook.CheckOneOf("status", request.Status, hook.Enabled, hook.Paused, hook.Disabled)
	}
	assign(&webhook.Profile, request.Profile)
	chosen, err := o.Profiles.Find("profile", webhook.Profile)
	if err != nil {
		return nil, err
	}
	webhook.Ordering, webhook.MaxRequestsPerSecond = chosen.Ordering, chosen.MaxRequestsPerSecond
	secret, err := request.secret()
	if err = cmp.Or(err, request.checkExpressions()); err != nil {
		return nil, err
	}
	webhook.Secrets = hook.Secrets{secret}
	if next := request.NextSequence; next != nil {
		if err := checkNextSequence(*next); err != nil {
			return nil, err
		}
		webhook.Queue.LastSequence = *next - 1
	}
	if request.Events == nil {
		request.Events = new([]string)
	}
	return webhook, o.apply(&request.WebhookChange, webhook)
}

func (n *NewWebhook) secret() (hook.Secret, error) {
	if n.Secret == nil {
		return cmp.Or(n.Signing, new(hook.HMAC)).NewSecret()
	}
	secret := hook.Secret{Text: *n.Secret}
	if n.Signing != nil && *n.Signing != secret.Signing() {
		return secret, hook.Invalid("signing", "must be %s with this secret; an Ed25519 key starts with whsk_", secret.Signing())
	}
	return secret, hook.CheckSecretText("secret", secret.Text)
}

func checkNextSequence(next int64) error {
	if next < 1 || next > hook.MaxSafeInteger {
		return hook.Invalid("next_sequence", "must be from 1 to %d", int64(hook.MaxSafeInteger))
	}
	return nil
}
