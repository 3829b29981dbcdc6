package testbed

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// Identity is a certificate for 127.0.0.1 with its key. It can be used by a server, a client or a CA.
type Identity struct {
	Certificate, Key string // in PEM form
	Pair             tls.Certificate
}

// NewIdentity returns an identity that issuer has signed. If issuer is nil, it is a CA that signs itself.
func NewIdentity(t *testing.T, name string, issuer *Identity) *Identity {
	public, private, err := ed25519.GenerateKey(nil)
	expect.NoError(t, err)

	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  issuer == nil,
		BasicConstraintsValid: true,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: private}
	if issuer != nil {
		signer = issuer.Pair
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	expect.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	expect.NoError(t, err)

	made := &Identity{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	made.Pair, err = tls.X509KeyPair([]byte(made.Certificate), []byte(made.Key))
	expect.NoError(t, err)
	return made
}
