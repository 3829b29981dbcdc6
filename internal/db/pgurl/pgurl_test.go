package pgurl_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arauto-webhooks/arauto/internal/db/pgurl"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestHostaddrIsDialedAndTheHostIsVerified(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://db.example/x?hostaddr=192.0.2.1&sslmode=verify-full":           "192.0.2.1:5432 as db.example",
		"postgres://db.example:1,db.example:2/x?hostaddr=192.0.2.1,2001:db8::2":    "192.0.2.1:1 as db.example, 192.0.2.1:1, 2001:db8::2:2 as db.example, 2001:db8::2:2",
		"postgres://a.example,b.example/x?hostaddr=,192.0.2.2&sslmode=verify-full": "a.example:5432 as a.example, 192.0.2.2:5432 as b.example",
		"postgres:///x?hostaddr=192.0.2.1,192.0.2.2&sslmode=verify-full":           "192.0.2.1:5432 as 192.0.2.1, 192.0.2.2:5432 as 192.0.2.2",
		"hostaddr=192.0.2.1 port=6432 sslmode=verify-full":                         "192.0.2.1:6432 as 192.0.2.1",
		"postgres://db.example/x?requiressl=1":                                     "db.example:5432 as db.example",
	} {
		config, err := pgurl.Parse(text)
		expect.NoError(t, err)
		var targets []string
		first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
		for _, target := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
			described := fmt.Sprint(target.Host, ":", target.Port)
			if target.TLSConfig != nil {
				described += " as " + target.TLSConfig.ServerName
			}
			targets = append(targets, described)
		}
		expect.Equal(t, strings.Join(targets, ", "), want)
		expect.Equal(t, len(config.RuntimeParams), 0)
	}
}

func TestABadParameterIsNamed(t *testing.T) {
	for query, want := range map[string]string{
		"hostaddr=db.example":          "hostaddr must be IP addresses",
		"hostaddr=192.0.2.1,192.0.2.2": "2 addresses for 1 hosts",
		"ssl_min_protocol_version=1.3": "ssl_min_protocol_version must be TLSv1",
		"ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=TLSv1.2": "is below",
		"tcp_user_timeout=soon": "tcp_user_timeout must be a whole number",
		"sslcrl=" + os.DevNull:  "no revocation list",
		"oauth_issuer=x":        "oauth_issuer is not supported",
	} {
		_, err := pgurl.Parse("postgres://db.example/x?" + query)
		expect.Error(t, err, want)
	}
}

func TestARealServerIsReachedAsTheParametersSay(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts PostgreSQL")
	}
	// The server may run as another user, who must be able to read these.
	directory, err := os.MkdirTemp("/tmp", "arauto-pgurl-")
	expect.NoError(t, err)
	defer func() { expect.NoError(t, os.RemoveAll(directory)) }()
	expect.NoError(t, os.Chmod(directory, 0o777))
	write := func(name, text string) string {
		path := filepath.Join(directory, name)
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		if os.Geteuid() == 0 {
			const nobody = 65534
			expect.NoError(t, os.Chown(path, nobody, nobody))
		}
		return path
	}
	authority := testbed.NewIdentity(t, "ca", nil)
	own := testbed.NewIdentity(t, "db", authority)
	server, err := pgserver.New("fsync=off", "ssl=on", "unix_socket_directories="+directory,
		"ssl_cert_file="+write("cert", own.Certificate), "ssl_key_file="+write("key", own.Key))
	testdb.Require(t, err)
	defer func() { expect.NoError(t, server.Close()) }()
	address, err := url.Parse(server.URL)
	expect.NoError(t, err)

	// connect returns the version of TLS that the server sees, or the error.
	connect := func(query string) string {
		config, err := pgurl.Parse("postgres://postgres@db.invalid:" + address.Port() + "/postgres?" + query)
		expect.NoError(t, err)
		conn, err := pgx.ConnectConfig(t.Context(), config)
		if err != nil {
			return err.Error()
		}
		defer func() { expect.NoError(t, conn.Close(t.Context())) }()
		var version string
		const ask = "SELECT COALESCE(version, 'plain') FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
		expect.NoError(t, conn.QueryRow(t.Context(), ask).Scan(&version))
		return version
	}
	verified := "hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=" + write("ca", authority.Certificate)
	expect.Equal(t, connect(verified+"&ssl_min_protocol_version=TLSv1.3&tcp_user_timeout=9000&client_encoding=auto"), "TLSv1.3")
	expect.Equal(t, connect(verified+"&ssl_max_protocol_version=TLSv1.2"), "TLSv1.2")
	expect.Contains(t, connect(verified+"&sslmode=verify-full"), "db.invalid", "certificate")
	expect.Equal(t, connect(verified+"&sslcrl="+write("other.crl", revocation(t, authority.Pair, big.NewInt(1)))), "TLSv1.3")
	revoked := write("0a1b2c3d.r0", revocation(t, authority.Pair, own.Pair.Leaf.SerialNumber))
	expect.Contains(t, connect(verified+"&sslcrl="+revoked), "has been revoked")
	expect.Contains(t, connect(verified+"&sslcrldir="+directory), "has been revoked")

	if runtime.GOOS == "linux" {
		owner, err := user.Current()
		if os.Geteuid() == 0 {
			owner, err = user.LookupId("65534")
		}
		expect.NoError(t, err)
		expect.Equal(t, connect("host="+directory+"&requirepeer="+owner.Username), "plain")
		expect.Contains(t, connect("host="+directory+"&requirepeer=someone"), `and not as "someone"`)
	}

	testdb.Exec(t, server.URL, "ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'")
	testdb.Exec(t, server.URL, "SELECT pg_reload_conf()")
	testbed.Eventually(t, "the server has only TLS 1.2", func() bool { return connect(verified) == "TLSv1.2" })
	expect.Contains(t, connect(verified+"&ssl_min_protocol_version=TLSv1.3"), "protocol version")
}

// revocation returns a list, in PEM form, in which an authority revokes one certificate.
func revocation(t *testing.T, authority tls.Certificate, serial *big.Int) string {
	issuer := *authority.Leaf
	issuer.KeyUsage = x509.KeyUsageCRLSign
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: serial, RevocationTime: time.Now()}},
	}, &issuer, authority.PrivateKey.(ed25519.PrivateKey))
	expect.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list}))
}
