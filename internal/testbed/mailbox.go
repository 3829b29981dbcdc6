package testbed

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// Mailbox is a real SMTP server. Its user is "user", with the password "p@ss".
type Mailbox struct {
	Address string
	// CAFile is the path of the server's certificate.
	CAFile string
	// TemporaryFailures is how many more mails get a temporary error.
	TemporaryFailures atomic.Int32
	// RejectRecipient and RejectContent, if set, are the server's next response to RCPT and to a mail's content.
	RejectRecipient, RejectContent atomic.Pointer[smtp.SMTPError]
	t                              *testing.T
	mails                          chan *Mail
}

// Mail is a decoded mail that a mailbox has accepted.
type Mail struct {
	From                    string
	To, Subject, Text, HTML string
	Header                  mail.Header
	OverTLS, Authenticated  bool
}

// NewMailbox starts a server whose security is "plain", "starttls" or "tls". It gives a permanent error for a recipient
// that starts with "unknown". Like a strict server, it also rejects a HELO name that is not fully qualified.
func NewMailbox(t *testing.T, security string) *Mailbox {
	// This server exists only to provide a certificate for loopback.
	certified := httptest.NewTLSServer(nil)
	certified.Close()

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	box := &Mailbox{
		Address: listener.Addr().String(),
		CAFile:  CertificateFile(t, certified),
		t:       t,
		mails:   make(chan *Mail, 1000),
	}

	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &mailSession{box: box, conn: conn}, nil
	}))
	server.AllowInsecureAuth = true
	server.ErrorLog = log.New(io.Discard, "", 0)
	config := &tls.Config{Certificates: certified.TLS.Certificates}
	switch security {
	case "starttls":
		server.TLSConfig = config
	case "tls":
		listener = tls.NewListener(listener, config)
	}

	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = listener.Close()
	})
	return box
}

// CertificateFile writes a TLS server's certificate as PEM, and returns the path.
func CertificateFile(t *testing.T, server *httptest.Server) string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	expect.NoError(t, os.WriteFile(path, encoded, 0o600))
	return path
}

// Next waits for the next mail.
func (b *Mailbox) Next() *Mail {
	b.t.Helper()
	return receive(b.t, b.mails, "mail")
}

type mailSession struct {
	box  *Mailbox
	conn *smtp.Conn
	mail Mail
}

func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.mail.Authenticated = user == "user" && password == "p@ss"
		if !s.mail.Authenticated {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	s.mail.From = from
	if s.box.TemporaryFailures.Add(-1) >= 0 {
		return &smtp.SMTPError{Code: 451, Message: "try later"}
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if rejection := s.box.RejectRecipient.Swap(nil); rejection != nil {
		return rejection
	}
	if !strings.ContainsAny(s.conn.Hostname(), ".[") {
		return &smtp.SMTPError{Code: 504, Message: "HELO needs a full name"}
	}
	s.mail.To = to
	if strings.HasPrefix(to, "unknown") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	if rejection := s.box.RejectContent.Swap(nil); rejection != nil {
		return rejection
	}
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	taken := s.mail
	taken.Header = message.Header
	_, taken.OverTLS = s.conn.TLSConnectionState()
	taken.Subject, err = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}

	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for _, body := range []*string{&taken.Text, &taken.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		text, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		*body = string(text)
	}
	s.box.mails <- &taken
	return nil
}

func (s *mailSession) Reset()        {}
func (s *mailSession) Logout() error { return nil }
