package service

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// RateLimits holds each org to its API requests a minute.
type RateLimits struct {
	options  *Options
	requests meter[int64] // by org
	shared   sharedMeter
}

// Allowance is where an org stands against its limit.
type Allowance struct {
	Limit, Remaining int64
	ResetAt          time.Time
}

// Spend counts a request, and refuses it if it is past the limit. The allowance is nil where there is no limit.
func (s *RateLimits) Spend(ctx context.Context, caller *Caller) (_ *Allowance, err error) {
	if caller.IsOperator() {
		return nil, nil
	}
	limit := s.options.RequestsPerMinute
	if assign(&limit, caller.Org.RequestsPerMinute); limit == 0 {
		return nil, nil
	}
	now := time.Now()
	var used window
	if !s.options.Store.IsShared() {
		used = s.requests.add(caller.Org.ID, now)
	} else if used, err = s.shared.add(ctx, s.options.Store, caller.Org.ID, limit); err != nil {
		return nil, err
	}
	allowance := &Allowance{Limit: limit, Remaining: max(0, limit-used.count), ResetAt: used.endsAt}
	if used.count > limit {
		return allowance, hook.Errorf(hook.CodeRateLimited, "the org's limit is %d requests a minute", limit).WithRetryAfter(used.endsAt.Sub(now))
	}
	return allowance, nil
}
