package alert

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAMailThatLinksToTheOperatorsProductAsksForNoKey(t *testing.T) {
	due := &notice{
		Alert:   &hook.Alert{Type: hook.AlertPaused, WebhookID: "whk_1"},
		Org:     &hook.Org{ID: 7, ExternalID: "a/b&c", Locale: hook.English},
		Webhook: &hook.Webhook{ID: "whk_1", URL: "https://example.com/"},
	}
	links := Links{
		PublicURL: "https://arauto.example",
		PortalURL: "https://app.example/{external_id}/hooks?org={org_id}#{webhook_id}",
	}

	var text, html strings.Builder
	expect.NoError(t, textLetter.Execute(&text, compose(due, links)))
	expect.NoError(t, htmlLetter.Execute(&html, compose(due, links)))
	for _, body := range []string{text.String(), html.String()} {
		expect.Contains(t, body, "https://app.example/a%2Fb%26c/hooks?org=7#whk_1", "resume the webhook")
		expect.Lacks(t, body, "KEY", "curl", "arauto.example")
	}
}

func TestAPortalURLIsChecked(t *testing.T) {
	expect.NoError(t, CheckPortalURL("--portal-url", "https://app.example/{external_id}?w={webhook_id}"))
	for template, want := range map[string]string{
		"app.example/hooks":                  "must be a URL",
		"javascript:alert(1)":                "must be a URL",
		"https://{external_id}.example/":     "must be a URL",
		"https://app.example/?w={webhookId}": "has {webhookId}",
	} {
		expect.Error(t, CheckPortalURL("--portal-url", template), "--portal-url", want)
	}
}
