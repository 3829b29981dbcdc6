package alert_test

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"go.uber.org/goleak"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testdb.Around(m)) }

// mailingTo makes a server send mail to a URL, in which HOST stands for the mailbox's address.
func mailingTo(box *testbed.Mailbox, url string) func(*server.Settings) {
	return func(s *server.Settings) {
		s.SMTPURL = strings.Replace(url, "HOST", box.Address, 1)
		s.CAFile = box.CAFile
		s.MailFrom = "Loja Açaí <alerts@example.com>"
		s.PublicURL = "https://hooks.example.com/"
	}
}

// disable creates an org with a webhook, whose receiver disables it by responding with 410.
func disable(t *testing.T, arauto *testbed.Server, externalID, orgFields string) testbed.Webhook {
	org := arauto.NewOrg(externalID)
	receiver := testbed.NewReceiver(t)
	arauto.Call(200, "PATCH /v1/orgs/"+externalID, orgFields)
	receiver.SetStatus(410)
	webhook := org.NewWebhook(receiver.URL)
	org.Publish("a")
	org.Await(webhook.Path, "status", "disabled")
	return webhook
}

func TestAMailSaysWhatFailedAndItsCommandResumes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		box := testbed.NewMailbox(t, "plain")
		receiver := testbed.NewReceiver(t)
		arauto := testbed.Start(t, database, mailingTo(box, "smtp://HOST"),
			testbed.RetryAfter("sursa", "1ms", "1ms", "1ms"))
		acme := arauto.NewOrg("acme")
		arauto.Call(200, "PATCH /v1/orgs/acme",
			`{"name":"<b>Acme</b>","admin_emails":["unknown@example.com","ana@example.com"]}`)
		receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<script>out of\r\ndisk\x00", http.StatusInsufficientStorage)
		})
		webhook := acme.NewWebhook(strings.Replace(receiver.URL, "//", "//u:hunter2@", 1)+"/hunter4?token=hunter3",
			`"description":"{{.Org}}\nBcc: x@example.com"`)
		acme.Call(202, "POST /v1/events/batch", `{"events":[`, strings.Repeat(`{"type":"a","data":1},`, 4),
			`{"type":"a","data":1}]}`)

		exhausted := box.Next()
		paused := box.Next()
		expect.Contains(t, exhausted.Subject+exhausted.Text, "Deliveries exhausted: 127.0.0.1",
			"Deliveries exhausted: 2")
		expect.Equal(t, paused.To+" "+paused.Header.Get("Bcc"), "ana@example.com ")
		expect.Contains(t, paused.Subject, "Webhook paused")
		expect.Contains(t, paused.Text, webhook.ID, "HTTP 507", receiver.URL+"/***", "Deliveries waiting: 3",
			"Deliveries exhausted: 2", "{{.Org}} Bcc")
		expect.Contains(t, paused.HTML, `lang="en"`, "&lt;b&gt;Acme")
		expect.Lacks(t, paused.HTML, "<script>", "<b>")
		expect.Lacks(t, paused.Text+paused.HTML, "hunter", "out of", webhook.Secret)

		receiver.SetStatus(200)
		command := regexp.MustCompile(`curl https://hooks.example.com(\S+) .* -d '(.*)'`).FindStringSubmatch(paused.Text)
		acme.Call(200, "POST "+command[1], command[2])
		expect.Contains(t, box.Next().Subject, "Webhook recovered")
		acme.Await(webhook.Path+"/deliveries", "data.*.status", "succeeded succeeded succeeded succeeded succeeded")
		acme.Call(200, "POST "+webhook.Path+"/pause")
		arauto.Get("/v1/alerts").Has("data.*.type", "webhook.recovered webhook.paused deliveries.exhausted",
			"data.1.pending_count", "3")
		arauto.NewOrg("other").Get("/v1/alerts").Has("data", "[]")
		expect.Contains(t, arauto.Logs.String(), "type=webhook.paused", "gave up sending an alert")
	})
}

func TestMailGoesOverTLSWithAPasswordAndInTheOrgsLanguage(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for retries or for the janitor")
	}
	for security, url := range map[string]string{
		"starttls": "smtp://user:p%40ss@HOST",
		"tls":      "smtps://user:p%40ss@HOST",
	} {
		t.Run(security, func(t *testing.T) {
			t.Parallel()
			box := testbed.NewMailbox(t, security)
			box.TemporaryFailures.Store(1)
			arauto := testbed.Start(t, testdb.SQLite(t), mailingTo(box, url))
			disable(t, arauto, "acme",
				`{"locale":"pt-BR","name":"Farmácia São João","admin_emails":["ana@example.com"]}`)
			got := box.Next()
			expect.Equal(t, got.OverTLS && got.Authenticated, true)
			expect.Contains(t, got.Subject+got.Text, "Webhook desativado", "Organização: Farmácia São João",
				"Última falha: HTTP 410", "include_missed")
			expect.Contains(t, arauto.Logs.String(), "will try again", "451")
			expect.Lacks(t, arauto.Logs.String(), "p@ss", "p%40ss")
		})
	}
}

func TestARejectionOfTheSenderLosesNoMail(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for retries or for the janitor")
	}
	// The server rejects the mail at one of these steps.
	const recipient, content = true, false
	// The log then has one of these texts.
	const retried, givenUp = "will try again", "gave up"

	cases := []struct {
		atRecipient bool
		code        int
		text, want  string
	}{
		{recipient, 554, "5.7.1 Relay access denied", retried},
		{recipient, 550, "relay not permitted", retried},
		{recipient, 530, "5.7.0 Authentication required", retried},
		{recipient, 550, "5.1.0 Sender address rejected: User unknown", retried},
		{recipient, 550, "5.1.1 Recipient address rejected", givenUp},
		{recipient, 550, "Unknown user", givenUp},
		{content, 554, "Email address is not verified", retried},
		{content, 552, "5.3.4 Message too big", givenUp},
	}
	for _, c := range cases {
		t.Run(c.text, func(t *testing.T) {
			t.Parallel()
			box := testbed.NewMailbox(t, "plain")
			step := &box.RejectContent
			if c.atRecipient {
				step = &box.RejectRecipient
			}
			step.Store(&smtp.SMTPError{Code: c.code, EnhancedCode: smtp.NoEnhancedCode, Message: c.text})
			arauto := testbed.Start(t, testdb.SQLite(t), mailingTo(box, "smtp://HOST"))
			disable(t, arauto, "acme", `{"admin_emails":["sender@example.com"]}`)
			testbed.Eventually(t, "the rejection is logged", func() bool {
				return strings.Contains(arauto.Logs.String(), c.text)
			})
			expect.Contains(t, arauto.Logs.String(), c.want)
			if !t.Failed() && c.want == retried {
				expect.Contains(t, box.Next().Subject, "Webhook disabled")
			}
		})
	}
}

func TestAccentedDomainsAreMailedInTheirASCIIForm(t *testing.T) {
	t.Parallel()
	box := testbed.NewMailbox(t, "starttls")
	arauto := testbed.Start(t, testdb.SQLite(t), mailingTo(box, "smtp://HOST"), func(s *server.Settings) {
		s.MailFrom = "Loja <alerts@Açaí.example>"
		s.SMTPURL = strings.Replace(s.SMTPURL, "127", "１２７", 1)
	})
	disable(t, arauto, "acme", `{"admin_emails":["Ana@Pão.example"]}`)
	got := box.Next()
	const from, to = "alerts@xn--aa-4iaz.example", "Ana@xn--po-sia.example"
	expect.Equal(t, got.From, from)
	expect.Equal(t, got.To, to)
	expect.Equal(t, got.Header.Get("From"), `"Loja" <`+from+">")
	expect.Equal(t, got.Header.Get("To"), "<"+to+">")
	expect.Contains(t, got.Header.Get("Message-ID"), "@xn--aa-4iaz.example>")
}

func TestARedirectsLocationIsInTheDeliveryLogButNotInMailOrTheServersLog(t *testing.T) {
	t.Parallel()
	box := testbed.NewMailbox(t, "plain")
	receiver := testbed.NewReceiver(t)
	arauto := testbed.Start(t, testdb.SQLite(t), mailingTo(box, "smtp://HOST"), testbed.RetryAfter("sursa"))
	acme := arauto.NewOrg("acme")
	arauto.Call(200, "PATCH /v1/orgs/acme", `{"admin_emails":["ana@example.com"]}`)
	receiver.Handle(http.RedirectHandler("/hush/", http.StatusMovedPermanently).ServeHTTP)
	webhook := acme.NewWebhook(receiver.URL)
	acme.Publish("a")
	mail := box.Next()
	expect.Contains(t, mail.Text, "HTTP 301", "redirects are not followed")
	expect.Lacks(t, mail.Text+mail.HTML, "hush")
	expect.Contains(t, acme.Get(webhook.Path+"/deliveries").Field("data.0.attempts.0.error"), "HTTP 301",
		receiver.URL+"/hush/")
	testbed.Eventually(t, "the attempt and the alert are logged", func() bool {
		return strings.Count(arauto.Logs.String(), "HTTP 301") == 2
	})
	expect.Lacks(t, arauto.Logs.String(), "hush")
}

func TestMailIsNotSentInTheClearWhereTLSIsRequired(t *testing.T) {
	t.Parallel()
	arauto := testbed.Start(t, testdb.SQLite(t),
		mailingTo(testbed.NewMailbox(t, "plain"), "smtp://HOST?starttls=required"))
	disable(t, arauto, "acme", `{"admin_emails":["ana@example.com"]}`)
	testbed.Eventually(t, "the mail is put off", func() bool {
		return strings.Contains(arauto.Logs.String(), "does not support STARTTLS")
	})
}

func TestAHungMailServerDelaysNothingElseAndLosesNoMail(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		hung, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		expect.NoError(t, err)
		defer func() { expect.NoError(t, hung.Close()) }()
		box := testbed.NewMailbox(t, "plain")
		receiver := testbed.NewReceiver(t)
		arauto := testbed.Start(t, database, mailingTo(box, "smtp://"+hung.Addr().String()), func(s *server.Settings) {
			s.AlertsOrg = "ops"
		})
		arauto.NewOrg("ops").NewWebhook(receiver.URL)
		webhook := disable(t, arauto, "acme", `{"admin_emails":["ana@example.com"]}`)
		conn, err := hung.Accept()
		expect.NoError(t, err)
		defer func() { expect.NoError(t, conn.Close()) }()

		relayed := receiver.Next()
		expect.Equal(t, relayed.Field("type")+" "+relayed.Field("data.webhook_id")+" "+relayed.Field("data.org_id"),
			"webhook.disabled "+webhook.ID+" 2")
		arauto.Stop()
		testbed.Start(t, database, mailingTo(box, "smtp://HOST"))
		expect.Contains(t, box.Next().Text, webhook.ID)
	})
}

func TestTheAlertsOrgsOwnAlertsMakeNoEvent(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for retries or for the janitor")
	}
	testdb.Each(t, func(t *testing.T, database testdb.Database) {
		arauto := testbed.Start(t, database, func(s *server.Settings) {
			s.AlertsOrg = "ops"
			s.AbandonAfter = time.Second
		})
		disable(t, arauto, "ops", `{}`)
		webhook := disable(t, arauto, "acme", `{}`)
		arauto.With("Arauto-Org", "ops").Await("/v1/webhook-events?type=webhook.*", "data.*.type",
			"webhook.disabled webhook.abandoned").
			Has("data.*.object.id", webhook.ID+" "+webhook.ID, "data.1.data.pending_count", "1")
		arauto.Get("/v1/alerts").Has("data.#", "4")
	})
}
