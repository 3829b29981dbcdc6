// Package pgurl reads a PostgreSQL URL as providers print it, for Arauto's own database, an outbox and an inbox alike.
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

// ErrMalformed is for text that pgx cannot parse. It does not quote the text, which may hold a password.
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
	if name := params.take("fallback_application_name"); name != "" && params["application_name"] == "" {
		params["application_name"] = name
	}
	if params["client_encoding"] == "auto" { // which is the client's locale, and Go's is always UTF-8
		params["client_encoding"] = "UTF8"
	}

	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements, which PgBouncer would lose
	// Given several hosts, pgx takes the first that responds, though that may be a standby.
	isOtherHost := func(other *pgconn.FallbackConfig) bool { return other.Host != config.Host || other.Port != config.Port }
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
	allowsPlain := func(target *pgconn.FallbackConfig) bool { return target.TLSConfig == nil }
	if config.RuntimeParams["requiressl"] == "1" && slices.ContainsFunc(targetsOf(config), allowsPlain) &&
		!strings.Contains(text, "sslmode") {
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

// parameters are those that pgx does not know. What is left of them goes to the server.
type parameters map[string]string

// environment has the variables that libpq reads for a parameter that is not given, and pgx does not.
var environment = map[string]string{
	"hostaddr":                 "PGHOSTADDR",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
	"ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
	"sslcrl":                   "PGSSLCRL",
	"sslcrldir":                "PGSSLCRLDIR",
	"requirepeer":              "PGREQUIREPEER",
}

// take removes a parameter and returns its value, which is empty if it is not given.
func (p parameters) take(name string) string {
	value, isGiven := p[name]
	if !isGiven {
		return os.Getenv(environment[name])
	}
	delete(p, name)
	return value
}

// takeNumber is take for a whole number.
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

// dropUnused removes the parameters that change nothing here, and rejects those that ask for what cannot be done.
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
