package cli

import (
	"strings"

	"github.com/arauto-webhooks/arauto/client"
)

// planFlags are the flags of "org create" and "org update" that describe the org's plan.
type planFlags struct {
	MaxWebhooks    *client.Limit `placeholder:"N" help:"How many webhooks the org may have. To remove the org's limit, write --max-webhooks=-1."`
	EventsPerMonth *client.Limit `placeholder:"N" help:"The org's monthly event quota. Exceeding it raises an alert, but rejects no events. To remove the quota, write --events-per-month=-1."`
	Features       *string       `placeholder:"FEATURE,..." help:"The features that the org's users may turn on: a list such as filters,batches, or all, or none."`
	FeatureFlags   *string       `placeholder:"FLAG,..." help:"Show the org the event types that have one of these flags; empty for none."`
}

// These words stand for a whole list of features.
const (
	allFeatures = "all"
	noFeatures  = "none"
)

// limits returns the limits for a new org.
func (f *planFlags) limits() client.Limits {
	return client.Limits{
		MaxWebhooks:    numberOfLimit(f.MaxWebhooks),
		EventsPerMonth: numberOfLimit(f.EventsPerMonth),
		Features:       valueOrZero(f.features()),
	}
}

// limitsChange returns the change for an existing org.
func (f *planFlags) limitsChange() client.LimitsChange {
	return client.LimitsChange{
		MaxWebhooks:    f.MaxWebhooks,
		EventsPerMonth: f.EventsPerMonth,
		Features:       f.features(),
	}
}

// features returns nil if --features was left out, and a pointer to a nil list for all features.
func (f *planFlags) features() *[]string {
	if f.Features == nil {
		return nil
	}
	switch *f.Features {
	case allFeatures:
		return new([]string)
	case noFeatures:
		return &[]string{}
	default:
		return new(splitList(f.Features))
	}
}

func numberOfLimit(limit *client.Limit) *int64 {
	if limit == nil || *limit == client.NoLimit {
		return nil
	}
	return new(int64(*limit))
}

func formatLimit(limit *int64) string {
	if limit == nil {
		return ""
	}
	return formatInt(*limit)
}

// formatFeatures returns "" if the plan does not limit the features.
func formatFeatures(features []string) string {
	if features != nil && len(features) == 0 {
		return noFeatures
	}
	return strings.Join(features, ", ")
}
