package alert

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// sendTimeout bounds one mail, from dialling to the server's last answer.
const sendTimeout = 30 * time.Second

// Mailer sends mail through one SMTP server.
type Mailer struct {
	host        string
	from        *netmail.Address
	options     []mail.Option
	tls         *tls.Config
	implicitTLS bool
}

// NewMailer checks its settings but does not connect. Nil roots are the system's.
func NewMailer(serverURL, from string, roots *x509.CertPool) (*Mailer, error) {
	server, err := url.Parse(serverURL) // whose error would quote the password
	if err != nil || server.Hostname() == "" || server.Scheme != "smtp" && server.Scheme != "smtps" {
		return nil, hook.Invalid("--smtp-url", "must be like smtp://user:password@host:587 or smtps://host, with any @ : / ? # in the password percent-encoded")
	}
	mailer := &Mailer{host: server.Hostname(), implicitTLS: server.Scheme == "smtps"}
	mailer.tls = &tls.Config{ServerName: mailer.host, RootCAs: roots, MinVersion: tls.VersionTLS12}
	if mailer.from, err = netmail.ParseAddress(from); err != nil {
		return nil, hook.Invalid("--mail-from", "must be an address, such as alerts@example.com or Acme <alerts@example.com>")
	}

	policy, known := map[string]mail.TLSPolicy{"": mail.TLSOpportunistic, "starttls=required": mail.TLSMandatory, "starttls=off": mail.NoTLS}[server.RawQuery]
	if !known {
		return nil, hook.Invalid("--smtp-url", "takes only ?starttls=required or ?starttls=off")
	}
	defaultPort := "587"
	if mailer.implicitTLS {
		policy, defaultPort = mail.NoTLS, "465"
	}
	port, err := strconv.ParseUint(cmp.Or(server.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return nil, hook.Invalid("--smtp-url", "has a port outside 1 to 65535")
	}
	mailer.options = []mail.Option{mail.WithPort(int(port)), mail.WithTLSPolicy(policy), mail.WithTLSConfig(mailer.tls), mail.WithTimeout(sendTimeout)}
	if password, _ := server.User.Password(); server.User != nil {
		// The library sends PLAIN and LOGIN only over TLS, or to localhost.
		mailer.options = append(mailer.options, mail.WithUsername(server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin, mail.SMTPAuthCramMD5))
	}
	return mailer, nil
}

func (m *Mailer) send(ctx context.Context, notice *store.Notice, composed *letter) error {
	message, err := m.message(notice, composed)
	if err != nil {
		return fmt.Errorf("%w: %w", errHopeless, err)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	// The library heeds a context only while it dials, and leaves the connection open if the greeting fails.
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if m.implicitTLS {
			return tls.Client(conn, m.tls), nil
		}
		return conn, nil
	}
	client, err := mail.NewClient(m.host, append(slices.Clone(m.options), mail.WithDialContextFunc(dial))...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() {
		return nil // a fault after the server took it must not send it twice
	}
	if refusal, ok := errors.AsType[*mail.SendError](err); ok && refusal.ErrorCode() >= 500 &&
		(refusal.Reason == mail.ErrSMTPRcptTo || refusal.Reason == mail.ErrSMTPDataClose) {
		return fmt.Errorf("%w: %w", errHopeless, err)
	}
	return err
}

func (m *Mailer) message(notice *store.Notice, composed *letter) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	message.Subject(composed.Subject)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	// The same on every try, so that a mailbox can drop a repeat.
	recipient := sha256.Sum256([]byte(notice.Recipient))
	domain := m.from.Address[strings.LastIndexByte(m.from.Address, '@'):]
	message.SetMessageIDWithValue(fmt.Sprintf("alert.%d.%d.%x%s", notice.AlertID, notice.Alert.CreatedAt.Unix(), recipient[:6], domain))
	return message, errors.Join(message.To(notice.Recipient), message.SetBodyTextTemplate(textLetter, composed), message.AddAlternativeHTMLTemplate(htmlLetter, composed))
}
