package source

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Settings are one of the [[sources]] in the settings file.
type Settings struct {
	Name string `json:"name"`
	// Org is for the messages that name none.
	Org strictjson.ID `json:"org"`
	// Destination has the type, and the fields that a destination of that type has too.
	hook.Destination

	Queue                string `json:"queue"`
	SingleActiveConsumer bool   `json:"single_active_consumer"`
	Group                string `json:"group"`

	CAFile   string `json:"ca_file"`
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`

	URLFile             string `json:"url_file"`
	PasswordFile        string `json:"password_file"`
	SecretAccessKeyFile string `json:"secret_access_key_file"`
	SessionTokenFile    string `json:"session_token_file"`
}

// ReadSecrets fills in the fields that are given as files.
func (s *Settings) ReadSecrets() error {
	read := func(field, path string, secret *string) (err error) {
		switch {
		case path == "":
		case *secret != "":
			return hook.Invalid(field, "and %s_file are both set; give only one", field)
		default:
			if *secret, err = textfile.ReadSecret(path); err != nil {
				return fmt.Errorf("%s_file: %w", field, err)
			}
		}
		return nil
	}
	return cmp.Or(read("url", s.URLFile, &s.URL), read("password", s.PasswordFile, &s.Password),
		read("secret_access_key", s.SecretAccessKeyFile, &s.SecretAccessKey), read("session_token", s.SessionTokenFile, &s.SessionToken))
}

// CheckOwn refuses those of the fields that only sources have which are given and not named.
func (s *Settings) CheckOwn(names ...string) error {
	for name, isGiven := range map[string]bool{"queue": s.Queue != "", "single_active_consumer": s.SingleActiveConsumer, "group": s.Group != ""} {
		if isGiven && !slices.Contains(names, name) {
			return hook.Invalid(name, "is not a field of the type %s", s.Type)
		}
	}
	return nil
}

// Link is not guarded, since the operator chose the address. It trusts the roots given unless the source has a CA of its own.
func (s *Settings) Link(roots *x509.CertPool) (link broker.Link, err error) {
	read := func(field, path string) string {
		if path == "" || err != nil {
			return ""
		}
		text, readErr := textfile.Read(path)
		if readErr != nil {
			err = fmt.Errorf("%s: %w", field, readErr)
		}
		return string(text)
	}
	own := hook.TLS{CA: read("ca_file", s.CAFile), ClientCertificate: read("cert_file", s.CertFile), ClientKey: read("key_file", s.KeyFile)}
	if link.Dial = (&net.Dialer{Timeout: guard.ConnectTimeout}).DialContext; err == nil {
		link.TLS, err = guard.TLSConfig(roots, own)
	}
	return link, err
}
