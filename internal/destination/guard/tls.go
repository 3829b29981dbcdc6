package guard

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// TLSConfig returns the TLS settings for a webhook or a source. It trusts only their own CA if they have one.
// Otherwise it trusts roots, or the system's roots if roots is nil.
func TLSConfig(roots *x509.CertPool, own hook.TLS) (*tls.Config, error) {
	config := &tls.Config{
		RootCAs:    roots,
		MinVersion: tls.VersionTLS12,
		// IIS and Apache renegotiate to ask for a client certificate.
		// Once is enough for that, and protects against a server that would renegotiate for ever.
		Renegotiation: tls.RenegotiateOnceAsClient,
	}
	if own.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(own.CA)) {
			return nil, hook.Invalid("tls.ca", "contains no certificate in PEM form")
		}
	}
	if own.ClientCertificate == "" && own.ClientKey == "" {
		return config, nil
	}

	certificate, err := clientCertificate(own)
	if err != nil {
		return nil, err
	}
	// The certificate is sent even to a server that asks for other CAs, because its error then says what is wrong.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return certificate, nil
	}
	return config, nil
}

func clientCertificate(own hook.TLS) (*tls.Certificate, error) {
	if own.ClientKey == "" {
		return nil, hook.Invalid("tls.client_key", "is required with client_certificate")
	}
	if strings.Contains(own.ClientKey, "ENCRYPTED") {
		return nil, hook.Invalid("tls.client_key", "has a passphrase; remove it with: openssl pkey -in FILE")
	}

	pair, err := tls.X509KeyPair([]byte(own.ClientCertificate), []byte(own.ClientKey))
	if err != nil {
		cause := hook.Printable(strings.TrimPrefix(err.Error(), "tls: "), hook.MaxNameBytes)
		return nil, hook.Invalid("tls.client_certificate", "and client_key are not a pair in PEM form: %s", cause)
	}
	return &pair, nil
}
