package console

import (
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// overlap says until when a webhook's earlier secrets sign, for the template "overlap".
type overlap struct {
	// ReplacedUntil is the end of the secret that the latest rotation replaced. It is zero if that has passed.
	ReplacedUntil time.Time
	// OlderUntil has the end of each secret from before that. An older secret may outlast a newer one.
	OlderUntil []time.Time
	// End is when the last of them stops signing.
	End time.Time
	// EndingHeaders has the end of each signature header that only earlier secrets can sign.
	EndingHeaders map[string]time.Time
}

// overlapOf returns nil if no earlier secret signs.
func overlapOf(secrets hook.Secrets, format *profile.Profile, now time.Time) *overlap {
	found := &overlap{End: secrets.OverlapEnd(now), EndingHeaders: map[string]time.Time{}}
	if found.End.IsZero() {
		return nil
	}

	for i, earlier := range secrets[1:] {
		if !earlier.ExpiresAt.After(now) {
			continue
		}
		if i == 0 {
			found.ReplacedUntil = earlier.ExpiresAt
		} else {
			found.OlderUntil = append(found.OlderUntil, earlier.ExpiresAt)
		}
		for _, header := range format.EndingHeaders(earlier, secrets[0]) {
			found.EndingHeaders[header] = hook.Latest(found.EndingHeaders[header], earlier.ExpiresAt)
		}
	}
	return found
}

// headersEndedBy returns the signature headers that a webhook loses if it rotates to a kind of signature.
func (v *visit) headersEndedBy(signing hook.Signing, webhook *hook.Webhook) ([]string, error) {
	format := v.Profiles[webhook.Profile]
	if format == nil {
		return nil, nil // The operator has removed the profile, so the webhook sends nothing.
	}
	successor, err := signing.NewSecret()
	if err != nil {
		return nil, err
	}
	return format.EndingHeaders(webhook.Secrets[0], successor), nil
}
