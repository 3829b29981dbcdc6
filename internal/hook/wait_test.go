package hook_test

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestADeliveryWaitsForEverythingThatKeepsItBack(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	soon := now.Add(time.Second)
	enabled := hook.Queue{Status: hook.Enabled}
	justTried := hook.Queue{Status: hook.Enabled, Traffic: hook.Traffic{LastAttemptAt: now}}

	for _, test := range []struct {
		name    string
		webhook hook.Webhook
		head    hook.Delivery
		want    []hook.Wait
	}{
		{"nothing", hook.Webhook{Queue: enabled}, hook.Delivery{ID: 2, NextAttemptAt: hook.AtOnce}, nil},
		{"a retry that is due", hook.Webhook{Queue: enabled}, hook.Delivery{ID: 2, NextAttemptAt: now}, nil},
		{
			"a retry that was brought forward",
			hook.Webhook{Queue: enabled},
			hook.Delivery{ID: 2, NextAttemptAt: soon, Redeliveries: 1},
			nil,
		},
		{
			"the rate limit",
			hook.Webhook{Queue: justTried, MaxRequestsPerSecond: 1},
			hook.Delivery{ID: 2},
			[]hook.Wait{{Reason: hook.WaitsForRateLimit, Until: soon}},
		},
		{
			"a disabled webhook has no times",
			hook.Webhook{Queue: hook.Queue{Status: hook.Disabled, RetryAfterUntil: soon}},
			hook.Delivery{ID: 1, Sequence: 5, NextAttemptAt: soon},
			[]hook.Wait{{Reason: hook.WaitsWhileDisabled}, {Reason: hook.WaitsBehind, DeliveryID: 1, Sequence: 5}},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			expect.Equal(t, test.webhook.Waits(&hook.Delivery{ID: 2}, &test.head, now), test.want)
		})
	}
}
