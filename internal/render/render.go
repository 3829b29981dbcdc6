// Package render turns a delivery into the message that is sent. A delivery, a test
// send, the log and the command line all come through here, so they cannot disagree.
package render

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// Message renders one attempt in its webhook's profile. The body comes first, since the signatures cover it.
func Message(profiles profile.Set, delivery *profile.Delivery) (*hook.Message, error) {
	format, err := profiles.Find("profile", delivery.Webhook.Profile)
	if err != nil {
		return nil, err
	}
	body := format.Body(delivery)
	return &hook.Message{Header: format.Headers(delivery, body), Body: body}, nil
}
