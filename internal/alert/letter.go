package alert

import (
	_ "embed"
	"fmt"
	htmltemplate "html/template"
	"net/url"
	"strconv"
	"strings"
	texttemplate "text/template"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/locale"
	"github.com/arauto-webhooks/arauto/internal/store"
)

var (
	//go:embed letter.html
	htmlSource string
	//go:embed letter.txt
	textSource string

	htmlLetter = htmltemplate.Must(htmltemplate.New("").Parse(htmlSource))
	textLetter = texttemplate.Must(texttemplate.New("").Parse(textSource))
)

// letter is what a mail says, in the org's language.
type letter struct {
	Language              hook.Locale
	Subject, Lead, Advice string
	Facts                 []fact
	// Commands do what Advice says. There are none for a deleted webhook.
	Commands []string
	// Link is to the webhook's page.
	Link   fact
	Footer string
}

type fact struct{ Label, Value string }

func compose(notice *store.Notice, publicURL string) *letter {
	alert, org := notice.Alert, notice.Org
	names := struct{ Name, Org string }{alert.WebhookID, org.Name}
	var address, description string
	if webhook := notice.Webhook; webhook != nil {
		// The query is left out, since it often holds a token and mail is passed around.
		address, _, _ = strings.Cut(hook.MaskURL(webhook.URL), "?")
		description = hook.Printable(webhook.Description, hook.MaxNameBytes)
		if parsed, err := url.Parse(webhook.URL); err == nil {
			names.Name = parsed.Host
		}
	}
	say := func(id string) string { return locale.Text(org.Locale, "alert."+id, names) }
	composed := &letter{
		Language: org.Locale, Footer: say("label.footer"),
		Subject: say(string(alert.Type) + ".subject"), Lead: say(string(alert.Type) + ".lead"),
		Advice: say(string(alert.Type)+".advice") + " " + say("label.key"),
	}

	pendingLabel, exhausted := "waiting", ""
	if alert.Type == hook.AlertAbandoned {
		pendingLabel = "cancelled"
	}
	if alert.Exhausted > 0 {
		exhausted = strconv.FormatInt(alert.Exhausted, 10)
	}
	for _, known := range []fact{
		{"org", org.Name}, {"webhook", alert.WebhookID}, {"url", address}, {"purpose", description},
		{"when", alert.CreatedAt.Format("2006-01-02 15:04 MST")}, {"last_error", alert.LastError}, {"last_answer", strings.TrimSpace(alert.LastAnswer)},
		{pendingLabel, strconv.FormatInt(alert.Pending, 10)}, {"exhausted", exhausted},
	} {
		if known.Value != "" {
			composed.Facts = append(composed.Facts, fact{say("label." + known.Label), known.Value})
		}
	}
	if notice.Webhook != nil {
		composed.Link = fact{say("label.link"), fmt.Sprintf("%s/console/orgs/%d/webhooks/%s", publicURL, org.ID, url.PathEscape(alert.WebhookID))}
		composed.Commands = commands(alert, notice.Webhook, publicURL)
	}
	return composed
}

func commands(alert *hook.Alert, webhook *hook.Webhook, publicURL string) []string {
	post := func(action, body string) string {
		return fmt.Sprintf(`curl %s/v1/webhooks/%s/%s -H "Authorization: Bearer $KEY" -d '%s'`, publicURL, webhook.ID, action, body)
	}
	since := `{"since": "` + webhook.CreatedAt.Format(time.RFC3339) + `"`
	switch alert.Type {
	case hook.AlertPaused, hook.AlertSuspended:
		return []string{post("resume", `{"recover": true}`)}
	case hook.AlertDisabled, hook.AlertAbandoned:
		return []string{post("resume", "{}"), post("recover", since+`, "include_missed": true}`)}
	default:
		return []string{post("recover", since+"}")}
	}
}
