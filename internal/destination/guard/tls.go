package guard

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// TLSConfig trusts a webhook's own CA if it has one, and otherwise roots, where nil is the system's.
func TLSConfig(roots *x509.CertPool, own hook.TLS) (*tls.Config, error) {
	// IIS and Apache renegotiate to ask for a client certificate. Once is enough for that, and spares us a server that never stops.
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, Renegotiation: tls.RenegotiateOnceAsClient}
	if own.CA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(own.CA)) {
			return nil, hook.Invalid("tls.ca", "holds no certificate in PEM form")
		}
	}
	switch {
	case own.ClientCertificate+own.ClientKey == "":
		return config, nil
	case own.ClientKey == "":
		return nil, hook.Invalid("tls.client_key", "is required with client_certificate")
	case strings.Contains(own.ClientKey, "ENCRYPTED"):
		return nil, hook.Invalid("tls.client_key", "has a passphrase; remove it with: openssl pkey -in FILE")
	}
	pair, err := tls.X509KeyPair([]byte(own.ClientCertificate), []byte(own.ClientKey))
	if err != nil {
		return nil, hook.Invalid("tls.client_certificate", "and client_key are not a pair in PEM form: %s", hook.Printable(strings.TrimPrefix(err.Error(), "tls: "), hook.MaxNameBytes))
	}
	// It is shown even to a server that names other CAs, whose refusal then says what is wrong.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}
