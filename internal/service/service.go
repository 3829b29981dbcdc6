// Package service holds Arauto's use cases. Each one authorises its caller and
// checks its input before anything else, so that every front end gets the same
// rules by calling it.
package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// Options are what the use cases work with.
type Options struct {
	Store      *store.Store
	Ingester   *ingest.Ingester
	Processors *limit.Pool
	// Requests is the requests that orgs' own keys have under way.
	Requests       *limit.Pool
	Profiles       profile.Set
	Destinations   destination.Kinds
	Traces         *telemetry.Traces
	DefaultProfile string
	PublicURL      string
	APIVersion     string
	Retention      time.Duration
	// RequestsPerMinute limits each org that has no limit of its own; 0 is no limit.
	RequestsPerMinute int64
}

// horizon is the acceptance time before which events have left the feed.
func (o *Options) horizon() time.Time { return time.Now().Add(-o.Retention) }

// compute does heavy work on the caller's share of the processors.
func (o *Options) compute(ctx context.Context, work func() error) (err error) {
	if refusal := o.Processors.Run(ctx, func() { err = work() }); refusal != nil {
		return refusal
	}
	return err
}

// Services has a type for each noun.
type Services struct {
	Auth         *Auth
	Orgs         *Orgs
	Keys         *Keys
	OperatorKeys *OperatorKeys
	Catalog      *Catalog
	Events       *Events
	Feed         *Feed
	Webhooks     *Webhooks
	Deliveries   *Deliveries
	Alerts       *Alerts
	RateLimits   *RateLimits
	Import       *Import
	Sessions     *Sessions
	Jobs         *Jobs
	Holds        *Holds
	Audit        *Audit
	Insight      *Insight
	Sources      *Sources
}

// New wires the use cases to the store. It must be called before the store is shared.
func New(options Options) *Services {
	auth := newAuth(&options)
	events := &Events{options: &options, auth: auth}
	return &Services{
		Auth:         auth,
		Orgs:         &Orgs{options: &options, auth: auth},
		Keys:         &Keys{options: &options, auth: auth},
		OperatorKeys: &OperatorKeys{options: &options},
		Catalog:      &Catalog{options: &options, auth: auth},
		Events:       events,
		Sources:      &Sources{options: &options, events: events},
		Feed:         newFeed(&options),
		Webhooks:     &Webhooks{options: &options},
		Deliveries:   &Deliveries{options: &options},
		Alerts:       &Alerts{options: &options},
		RateLimits:   &RateLimits{options: &options},
		Sessions:     &Sessions{options: &options, auth: auth},
		Jobs:         &Jobs{options: &options},
		Holds:        &Holds{options: &options},
		Audit:        &Audit{options: &options},
		Insight:      &Insight{options: &options},
		Import:       &Import{options: &options},
	}
}

// assign overwrites a setting if a change names it.
func assign[Value any](setting, change *Value) {
	if change != nil {
		*setting = *change
	}
}

// assignMap is assign that leaves an empty map nil, as the store gives it back.
func assignMap[Map ~map[string]Value, Value any](setting, change *Map) {
	if assign(setting, change); len(*setting) == 0 {
		*setting = nil
	}
}
