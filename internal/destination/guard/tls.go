package guard

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// TLSConfig returns the TLS configuration for a webhook or a source. If the settings include a CA, only that CA is
// trusted. Otherwise roots is trusted, or the system's root certificates if roots is nil.
func TLSConfig(roots *x509.CertPool, settings hook.TLS) (*tls.Config, error) {
	config := &tls.Config{
		RootCAs:    roots,
		MinVersion: tls.VersionTLS12,
		// IIS and Apache renegotiate to ask for a client certificate.
		// Once is enough for that, and protects against a server that would renegotiate for ever.
		Renegotiation: tls.RenegotiateOnceAsClient,
	}
	if settings.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(settings.CA)) {
			return nil, hook.Invalid("tls.ca", "contains no certificate in PEM form")
		}
	}
	if settings.ClientCertificate == "" && settings.ClientKey == "" {
		return config, nil
	}

	certificate, err := clientCertificate(settings)
	if err != nil {
		return nil, err
	}
	// Send the certificate even if the server asks for one from another CA. The server's error then explains the
	// problem.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return certificate, nil
	}
	return config, nil
}

func clientCertificate(settings hook.TLS) (*tls.Certificate, error) {
	if settings.ClientKey == "" {
		return nil, hook.Invalid("tls.client_key", "is required with client_certificate")
	}
	if strings.Contains(settings.ClientKey, "ENCRYPTED") {
		return nil, hook.Invalid("tls.client_key", "has a passphrase; remove it with: openssl pkey -in FILE")
	}

	pair, err := tls.X509KeyPair([]byte(settings.ClientCertificate), []byte(settings.ClientKey))
	if err != nil {
		cause := hook.Printable(strings.TrimPrefix(err.Error(), "tls: "), hook.MaxNameBytes)
		return nil, hook.Invalid("tls.client_certificate", "and client_key are not a pair in PEM form: %s", cause)
	}
	return &pair, nil
}
