// Package pgurl parses a PostgreSQL URL as providers print it. Arauto's own database, an outbox and an inbox all use it.
//
// pgx sends the libpq parameters that it does not know to the server, which rejects them. This package applies them.
package pgurl

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrMalformed means that pgx cannot parse the text. It does not quote the text, which may contain a password.
var ErrMalformed = errors.New("is not a valid PostgreSQL URL; " +
	"check its parameters, and percent-encode any @ : / ? # in the password")

// Parse reads a URL, or libpq's keyword=value form.
func Parse(text string) (*pgx.ConnConfig, error) {
	config, err := parse(text)
	if err != nil {
		return nil, err
	}
	params := parameters(config.RuntimeParams)
	if err := dropUnused(params); err != nil {
		return nil, err
	}
	if err := applyTLS(config, params); err != nil {
		return nil, err
	}
	if err := applySocket(config, params); err != nil {
		return nil, err
	}

	fallbackName := params.take("fallback_application_name")
	if fallbackName != "" && params["application_name"] == "" {
		params["application_name"] = fallbackName
	}
	// The value auto means the encoding of the client's locale, and Go's strings are always UTF-8.
	if params["client_encoding"] == "auto" {
		params["client_encoding"] = "UTF8"
	}

	// This mode uses no named statements, which PgBouncer would lose.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe

	// Given several hosts, pgx uses the first that responds, even if it is a standby. This makes pgx find the primary.
	isOtherHost := func(other *pgconn.FallbackConfig) bool {
		return other.Host != config.Host || other.Port != config.Port
	}
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, isOtherHost) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

// parse applies the parameters that change how pgx reads the others.
func parse(text string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, ErrMalformed
	}
	addresses, err := parseHostAddresses(parameters(config.RuntimeParams).take("hostaddr"))
	if err != nil {
		return nil, err
	}

	completed := text
	if addresses != nil {
		hosts, err := hostNames(config, addresses)
		if err != nil {
			return nil, err
		}
		completed = withParameter(completed, "host", strings.Join(hosts, ","))
	}
	if needsSSLMode(config, text) {
		completed = withParameter(completed, "sslmode", "require")
	}
	if completed != text {
		config, err = pgx.ParseConfig(completed)
		if err != nil {
			return nil, ErrMalformed
		}
	}

	delete(config.RuntimeParams, "hostaddr")
	delete(config.RuntimeParams, "requiressl")
	connectTo(config, addresses)
	return config, nil
}

// needsSSLMode reports whether libpq's older requiressl=1 asks for TLS that the connection would otherwise not require.
func needsSSLMode(config *pgx.ConnConfig, text string) bool {
	if config.RuntimeParams["requiressl"] != "1" || strings.Contains(text, "sslmode") {
		return false
	}
	allowsPlain := func(target *pgconn.FallbackConfig) bool { return target.TLSConfig == nil }
	return slices.ContainsFunc(targetsOf(config), allowsPlain)
}

// parameters are the parameters that pgx does not know. Those that this package does not take are sent to the server.
type parameters map[string]string

// environment names the variables that libpq reads for a missing parameter, and that pgx does not read.
var environment = map[string]string{
	"hostaddr":                 "PGHOSTADDR",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
	"ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
	"sslcrl":                   "PGSSLCRL",
	"sslcrldir":                "PGSSLCRLDIR",
	"requirepeer":              "PGREQUIREPEER",
}

// take removes a parameter and returns its value. For a missing parameter it returns the variable's value, or "".
func (p parameters) take(name string) string {
	value, isGiven := p[name]
	if !isGiven {
		return os.Getenv(environment[name])
	}
	delete(p, name)
	return value
}

// takeNumber is like take, for a whole number that is not negative.
func (p parameters) takeNumber(name string, byDefault int) (int, error) {
	text := p.take(name)
	if text == "" {
		return byDefault, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		return 0, fmt.Errorf("%s must be a whole number", name)
	}
	return number, nil
}

// dropUnused removes the parameters that have no effect in Arauto. It returns an error if a parameter requires an
// unsupported feature.
func dropUnused(params parameters) error {
	if params.take("gssencmode") == "require" {
		return errors.New("gssencmode=require is not supported; use sslmode instead")
	}
	for _, name := range []string{
		"oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope", "scram_client_key", "scram_server_key",
	} {
		if params.take(name) != "" {
			return fmt.Errorf("%s is not supported; use a password or a client certificate instead", name)
		}
	}
	// There is no load to balance, because only the primary is used. A key log would undo the encryption.
	for _, name := range []string{"gsslib", "gssdelegation", "sslcompression", "load_balance_hosts", "sslkeylogfile"} {
		delete(params, name)
	}
	return nil
}
