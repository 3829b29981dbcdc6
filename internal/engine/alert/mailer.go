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

// sendTimeout limits the time to send one mail, from dialling until the server's last response.
const sendTimeout = 30 * time.Second

// These are the default ports of smtp:// and smtps:// URLs.
const (
	submissionPort  = "587"
	implicitTLSPort = "465"
)

// tlsPolicies maps the query of --smtp-url to its STARTTLS policy.
var tlsPolicies = map[string]mail.TLSPolicy{
	"":                  mail.TLSOpportunistic,
	"starttls=required": mail.TLSMandatory,
	"starttls=off":      mail.NoTLS,
}

// Mailer sends mail through one SMTP server.
type Mailer struct {
	host, port  string
	from        *netmail.Address
	options     []mail.Option
	tls         *tls.Config
	implicitTLS bool
}

// NewMailer checks the settings and returns a Mailer. It does not connect.
// If roots is nil, the system's root certificates are used.
func NewMailer(serverURL, from string, roots *x509.CertPool) (*Mailer, error) {
	server, err := parseServerURL(serverURL)
	if err != nil {
		return nil, err
	}

	sender, err := netmail.ParseAddress(from)
	if err != nil {
		const message = "must be an address, such as alerts@example.com or Acme <alerts@example.com>"
		return nil, hook.Invalid("--mail-from", message)
	}
	sender.Address = withASCIIDomain(sender.Address)

	policy, isKnown := tlsPolicies[server.RawQuery]
	if !isKnown {
		return nil, hook.Invalid("--smtp-url", "takes only ?starttls=required or ?starttls=off")
	}

	host := hostname.ASCII(server.Hostname())
	mailer := &Mailer{
		host:        host,
		from:        sender,
		tls:         &tls.Config{ServerName: host, RootCAs: roots, MinVersion: tls.VersionTLS12},
		implicitTLS: server.Scheme == "smtps",
	}

	defaultPort := submissionPort
	if mailer.implicitTLS {
		policy = mail.NoTLS // The connection is encrypted from the start, so STARTTLS is not needed.
		defaultPort = implicitTLSPort
	}
	mailer.port = cmp.Or(server.Port(), defaultPort)
	port, err := strconv.ParseUint(mailer.port, 10, 16)
	if err != nil || port == 0 {
		return nil, hook.Invalid("--smtp-url", "has a port outside 1 to 65535")
	}

	mailer.options = []mail.Option{
		mail.WithPort(int(port)),
		mail.WithTLSPolicy(policy),
		mail.WithTLSConfig(mailer.tls),
		mail.WithTimeout(sendTimeout),
	}
	mailer.options = append(mailer.options, loginOptions(server.User)...)
	return mailer, nil
}

// parseServerURL parses the value of --smtp-url. It discards the parser's error, which would quote the password.
func parseServerURL(text string) (*url.URL, error) {
	server, err := url.Parse(text)
	isSMTP := err == nil && (server.Scheme == "smtp" || server.Scheme == "smtps")
	if !isSMTP || server.Hostname() == "" {
		return nil, hook.Invalid("--smtp-url", "must be like smtp://user:password@host:587 or smtps://host, "+
			"with any @ : / ? # in the password percent-encoded")
	}
	return server, nil
}

// loginOptions returns the options for SMTP authentication, or nil if the URL has no user.
func loginOptions(user *url.Userinfo) []mail.Option {
	if user == nil {
		return nil
	}

	password, _ := user.Password()
	return []mail.Option{
		mail.WithUsername(user.Username()),
		mail.WithPassword(password),
		// The library uses PLAIN and LOGIN only over TLS, or with localhost.
		mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin, mail.SMTPAuthCramMD5),
	}
}

// connect returns a client whose connection closes with ctx.
func (m *Mailer) connect(ctx context.Context, publicURL string) (*mail.Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(m.host, m.port))
	if err != nil {
		return nil, err
	}

	// The library obeys a context only while it dials, and leaves the connection open if the greeting fails.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	dialled := func(context.Context, string, string) (net.Conn, error) {
		if m.implicitTLS {
			return tls.Client(conn, m.tls), nil
		}
		return conn, nil
	}

	machine, _ := os.Hostname()
	local := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr()
	hello := helloName(machine, publicURL, local)
	options := append(slices.Clone(m.options), mail.WithDialContextFunc(dialled), mail.WithHELO(hello))
	return mail.NewClient(m.host, options...)
}

// Probe connects to the server and authenticates. It sends no mail.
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
		return nil // The server has accepted the mail, so a later error must not cause a retry.
	}
	if rejection, ok := errors.AsType[*mail.SendError](err); ok && isFinal(rejection) {
		return fmt.Errorf("%w: %w", errPermanent, err)
	}
	return err
}

// helloName returns the name to send in EHLO. RFC 5321, section 4.1.4, requires a fully qualified domain name, or else
// the client's IP address. A container's host name is not fully qualified, so the public URL's host is tried next.
func helloName(machine, publicURL string, local netip.Addr) string {
	names := []string{machine}
	if public, err := url.Parse(publicURL); err == nil {
		names = append(names, public.Hostname())
	}
	for _, name := range names {
		domain := strings.TrimSuffix(hostname.ASCII(name), ".")
		if strings.Contains(domain, ".") && net.ParseIP(domain) == nil {
			return domain
		}
	}

	address := local.Unmap().WithZone("")
	if address.Is6() {
		return "[IPv6:" + address.String() + "]"
	}
	return "[" + address.String() + "]"
}

var (
	// aboutRecipient matches a response about a bad or closed mailbox. It looks for the status codes of RFC 3463
	// and its successors, and also for common phrases, because not every server sends such a code.
	aboutRecipient = regexp.MustCompile(`(?i)\b5\d\d\W+5\.(1\.([1-46]|10)|2\.[12]|6\.7)\b` +
		`|(no such|unknown) (user|recipient|mailbox)|(user|recipient|mailbox) unknown`)
	// aboutSender matches a response that rejects the sender or its credentials.
	aboutSender = regexp.MustCompile(`(?i)sender|send ?as|from address|authenticat|not verified`)
)

// isFinal reports whether the server has permanently rejected this particular mail. It returns false if the server
// has rejected the sender, because the operator can fix that and a retry will then succeed.
//
// Some servers report a rejected sender only at RCPT, with the same 5xx code as for a bad recipient.
// So a rejection at RCPT is final only if the response clearly blames the recipient.
func isFinal(rejection *mail.SendError) bool {
	const firstPermanentCode = 500

	// The library appends the affected addresses to the server's response. They must not match the patterns.
	response, _, _ := strings.Cut(rejection.Error(), ", affected ")
	if rejection.ErrorCode() < firstPermanentCode || aboutSender.MatchString(response) {
		return false
	}
	if rejection.Reason == mail.ErrSMTPRcptTo {
		return aboutRecipient.MatchString(response)
	}
	return rejection.Reason == mail.ErrSMTPDataClose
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
	message.SetMessageIDWithValue(m.messageID(notice))

	if err := message.To(withASCIIDomain(notice.Recipient)); err != nil {
		return nil, err
	}
	if err := message.SetBodyTextTemplate(textLetter, composed); err != nil {
		return nil, err
	}
	if err := message.AddAlternativeHTMLTemplate(htmlLetter, composed); err != nil {
		return nil, err
	}
	return message, nil
}

// messageID returns the mail's Message-ID. The id is the same on every retry, so that a mailbox can drop a duplicate.
func (m *Mailer) messageID(notice *notice) string {
	const hashBytes = 6

	recipientHash := sha256.Sum256([]byte(notice.Recipient))
	atDomain := m.from.Address[strings.LastIndexByte(m.from.Address, '@'):]
	createdAt := notice.Alert.CreatedAt.Unix()
	return fmt.Sprintf("alert.%d.%d.%x%s", notice.AlertID, createdAt, recipientHash[:hashBytes], atDomain)
}
