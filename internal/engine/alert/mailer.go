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
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// sendTimeout bounds one mail, from dialling to the server's last answer.
const sendTimeout = 30 * time.Second

// Mailer sends mail through one SMTP server.
type Mailer struct {
	host, port  string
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
	mailer := &Mailer{host: hostname.ASCII(server.Hostname()), implicitTLS: server.Scheme == "smtps"}
	mailer.tls = &tls.Config{ServerName: mailer.host, RootCAs: roots, MinVersion: tls.VersionTLS12}
	if mailer.from, err = netmail.ParseAddress(from); err != nil {
		return nil, hook.Invalid("--mail-from", "must be an address, such as alerts@example.com or Acme <alerts@example.com>")
	}
	mailer.from.Address = withASCIIDomain(mailer.from.Address)

	policy, known := map[string]mail.TLSPolicy{"": mail.TLSOpportunistic, "starttls=required": mail.TLSMandatory, "starttls=off": mail.NoTLS}[server.RawQuery]
	if !known {
		return nil, hook.Invalid("--smtp-url", "takes only ?starttls=required or ?starttls=off")
	}
	defaultPort := "587"
	if mailer.implicitTLS {
		policy, defaultPort = mail.NoTLS, "465"
	}
	mailer.port = cmp.Or(server.Port(), defaultPort)
	port, err := strconv.ParseUint(mailer.port, 10, 16)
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

// connect returns a client whose connection closes with ctx.
func (m *Mailer) connect(ctx context.Context, publicURL string) (*mail.Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(m.host, m.port))
	if err != nil {
		return nil, err
	}
	// The library heeds a context only while it dials, and leaves the connection open if the greeting fails.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	dialled := func(context.Context, string, string) (net.Conn, error) {
		if m.implicitTLS {
			return tls.Client(conn, m.tls), nil
		}
		return conn, nil
	}
	machine, _ := os.Hostname()
	hello := helloName(machine, publicURL, conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr())
	return mail.NewClient(m.host, append(slices.Clone(m.options), mail.WithDialContextFunc(dialled), mail.WithHELO(hello))...)
}

// Probe greets the server and signs in, and sends nothing.
func (m *Mailer) Probe(ctx context.Context, publicURL string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := m.connect(ctx, publicURL)
	if err != nil {
		return err
	}
	if err := client.DialWithContext(ctx); err != nil {
		return err
	}
	return client.Close()
}

func (m *Mailer) send(ctx context.Context, notice *notice, links Links) error {
	message, err := m.message(notice, compose(notice, links))
	if err != nil {
		return fmt.Errorf("%w: %w", errPermanent, err)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	client, err := m.connect(ctx, links.PublicURL)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() {
		return nil // a fault after the server took it must not send it twice
	}
	if refusal, ok := errors.AsType[*mail.SendError](err); ok && isFinal(refusal) {
		return fmt.Errorf("%w: %w", errPermanent, err)
	}
	return err
}

// helloName is what EHLO must give: a full name, or failing that our address (RFC 5321, section 4.1.4).
// A container's own name is one word.
func helloName(machine, publicURL string, local netip.Addr) string {
	names := []string{machine}
	if public, err := url.Parse(publicURL); err == nil {
		names = append(names, public.Hostname())
	}
	for _, name := range names {
		if name = strings.TrimSuffix(hostname.ASCII(name), "."); strings.Contains(name, ".") && net.ParseIP(name) == nil {
			return name
		}
	}
	if local = local.Unmap().WithZone(""); local.Is6() {
		return "[IPv6:" + local.String() + "]"
	}
	return "[" + local.String() + "]"
}

var (
	// The codes are those of RFC 3463 and its successors for a bad or closed mailbox. Not every server gives one.
	aboutRecipient = regexp.MustCompile(`(?i)\b5\d\d\W+5\.(1\.([1-46]|10)|2\.[12]|6\.7)\b|(no such|unknown) (user|recipient|mailbox)|(user|recipient|mailbox) unknown`)
	aboutUs        = regexp.MustCompile(`(?i)sender|send ?as|from address|authenticat|not verified`)
)

// isFinal tells a refusal of this mail from one of us, which the operator can mend. Servers put
// off the second kind until RCPT, and give both the same 5xx, so there the first must be proven.
func isFinal(refusal *mail.SendError) bool {
	answer, _, _ := strings.Cut(refusal.Error(), ", affected ") // what follows is the library's, and holds addresses
	return refusal.ErrorCode() >= 500 && !aboutUs.MatchString(answer) &&
		(refusal.Reason == mail.ErrSMTPDataClose || refusal.Reason == mail.ErrSMTPRcptTo && aboutRecipient.MatchString(answer))
}

func withASCIIDomain(address string) string {
	domain := strings.LastIndexByte(address, '@') + 1
	return address[:domain] + hostname.ASCII(address[domain:])
}

func (m *Mailer) message(notice *notice, composed *letter) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	message.Subject(composed.Subject)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	// The same on every try, so that a mailbox can drop a repeat.
	recipient := sha256.Sum256([]byte(notice.Recipient))
	domain := m.from.Address[strings.LastIndexByte(m.from.Address, '@'):]
	message.SetMessageIDWithValue(fmt.Sprintf("alert.%d.%d.%x%s", notice.AlertID, notice.Alert.CreatedAt.Unix(), recipient[:6], domain))
	return message, errors.Join(message.To(withASCIIDomain(notice.Recipient)), message.SetBodyTextTemplate(textLetter, composed), message.AddAlternativeHTMLTemplate(htmlLetter, composed))
}
