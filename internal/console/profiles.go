package console

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// offeredProfiles returns the names of the profiles that the visitor may choose for a webhook.
// A webhook may always keep its current profile.
func (v *visit) offeredProfiles(current string) []string {
	var offered []string
	for _, name := range v.Profiles.Names() {
		if v.can(auth.ManageOrgs) || name == current || v.isOfferedToCustomers(name) {
			offered = append(offered, name)
		}
	}
	return offered
}

func (c *console) isOfferedToCustomers(name string) bool {
	if name == c.DefaultProfile {
		return true
	}
	return slices.ContainsFunc(c.OfferedProfiles, func(offered string) bool { return strings.TrimSpace(offered) == name })
}

// describeProfile says what a profile does for a webhook, because a profile's name means nothing to a customer.
func (v *visit) describeProfile(name string, webhook *hook.Webhook) string {
	if v.Profiles[name] == nil {
		return name
	}
	effective := v.Profiles[name].For(webhook)

	var bodyMessage string
	switch {
	case webhook.Transform.Body != "":
		bodyMessage = "format.transformed"
	case effective.HasEnvelope():
		bodyMessage = "format.envelope"
	default:
		bodyMessage = "format.bare"
	}
	body := v.translate(bodyMessage, strings.Join(effective.SignatureHeaders(), ", "))

	var totalDelay time.Duration
	for _, delay := range effective.Policy.Schedule {
		totalDelay += delay
	}
	retries := v.translate("format.retries", len(effective.Policy.Schedule), math.Ceil(totalDelay.Hours()))
	return body + " " + retries
}
