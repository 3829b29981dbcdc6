package pgurl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// applyTLS applies the parameters for TLS versions and revocation lists.
func applyTLS(config *pgx.ConnConfig, params parameters) error {
	oldest, err := takeTLSVersion(params, "ssl_min_protocol_version")
	if err != nil {
		return err
	}
	newest, err := takeTLSVersion(params, "ssl_max_protocol_version")
	if err != nil {
		return err
	}
	if newest != 0 && newest < oldest {
		return errors.New("ssl_max_protocol_version is below ssl_min_protocol_version")
	}

	revoked := revocationLists{file: params.take("sslcrl"), directory: params.take("sslcrldir")}
	lists, err := revoked.read()
	if err != nil {
		return err
	}

	for _, target := range targetsOf(config) {
		if target.TLSConfig == nil {
			continue
		}
		target.TLSConfig.MinVersion = oldest
		target.TLSConfig.MaxVersion = newest
		if len(lists) > 0 || revoked.directory != "" {
			target.TLSConfig.VerifyConnection = revoked.check
		}
	}
	return nil
}

// takeTLSVersion returns 0, which is Go's default, for a parameter that is not given.
func takeTLSVersion(params parameters, name string) (uint16, error) {
	switch strings.ToLower(params.take(name)) {
	case "":
		return 0, nil
	case "tlsv1":
		return tls.VersionTLS10, nil
	case "tlsv1.1":
		return tls.VersionTLS11, nil
	case "tlsv1.2":
		return tls.VersionTLS12, nil
	case "tlsv1.3":
		return tls.VersionTLS13, nil
	default:
		return 0, fmt.Errorf("%s must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3", name)
	}
}

// revocationLists names the files that list revoked certificates. Either field may be empty.
type revocationLists struct{ file, directory string }

func (r revocationLists) read() ([]*x509.RevocationList, error) {
	var lists []*x509.RevocationList
	if r.file != "" {
		found, err := readRevocationFile(r.file)
		if err != nil {
			return nil, fmt.Errorf("sslcrl: %w", err)
		}
		lists = found
	}
	if r.directory == "" {
		return lists, nil
	}
	entries, err := os.ReadDir(r.directory)
	if err != nil {
		return nil, fmt.Errorf("sslcrldir: %w", err)
	}
	for _, entry := range entries {
		// These are the names that openssl rehash gives to lists, and the only ones that libpq reads.
		if isList, _ := filepath.Match("*.r[0-9]*", entry.Name()); !isList {
			continue
		}
		found, err := readRevocationFile(filepath.Join(r.directory, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("sslcrldir: %w", err)
		}
		lists = append(lists, found...)
	}
	return lists, nil
}

func readRevocationFile(path string) ([]*x509.RevocationList, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var lists []*x509.RevocationList
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			break
		}
		text = rest

		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("%s has no revocation list in PEM form", path)
	}
	return lists, nil
}

// check returns an error if one of the server's certificates is revoked. Like libpq, it reads the files for each
// connection, so a new list needs no restart.
func (r revocationLists) check(connection tls.ConnectionState) error {
	lists, err := r.read()
	if err != nil {
		return err
	}
	for _, certificate := range connection.PeerCertificates {
		for _, list := range lists {
			if revokes(list, certificate) {
				return fmt.Errorf("the certificate of %s has been revoked", certificate.Subject)
			}
		}
	}
	return nil
}

func revokes(list *x509.RevocationList, certificate *x509.Certificate) bool {
	if !bytes.Equal(list.RawIssuer, certificate.RawIssuer) {
		return false
	}
	for _, entry := range list.RevokedCertificateEntries {
		if entry.SerialNumber.Cmp(certificate.SerialNumber) == 0 {
			return true
		}
	}
	return false
}
