package console

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// offeredProfiles are those that the visitor may give a webhook that has one already, or with "" a new one.
func (v *visit) offeredProfiles(current string) []string {
	return slices.DeleteFunc(v.Profiles.Names(), func(name string) bool {
		return !v.can(auth.Operate) && name != current && name != v.DefaultProfile &&
			!slices.ContainsFunc(v.OfferedProfiles, func(offered string) bool { return strings.TrimSpace(offered) == name })
	})
}

// describeProfile says what a profile does for a webhook, since its name means nothing to a customer.
func (v *visit) describeProfile(name string, webhook *hook.Webhook) string {
	if v.Profiles[name] == nil {
		return name
	}
	described := v.Profiles[name].For(webhook)
	var retrying time.Duration
	for _, pause := range described.Policy.Schedule {
		retrying += pause
	}
	body := map[bool]string{true: "console.format.envelope", false: "console.format.bare"}[described.HasEnvelope()]
	if webhook.Transform.Body != "" {
		body = "console.format.transformed"
	}
	return v.say(body, strings.Join(described.SignatureHeaders(), ", ")) + " " + v.say("console.format.retries", len(described.Policy.Schedule), math.Ceil(retrying.Hours()))
}
