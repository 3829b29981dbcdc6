// Package pgurl reads a PostgreSQL URL as providers print it, for Arauto's own database, an outbox and an inbox alike.
package pgurl

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Adapt completes a configuration that pgx has parsed.
//
// pgx sends the libpq parameters that it does not know to the server, which refuses them.
// And given several hosts, it takes the first that answers, though that may be a standby.
func Adapt(config *pgx.ConnConfig) error {
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // no named statements, which PgBouncer would lose
	isOtherHost := func(other *pgconn.FallbackConfig) bool { return other.Host != config.Host || other.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, isOtherHost) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}

	params := config.RuntimeParams
	if params["gssencmode"] == "require" {
		return fmt.Errorf("gssencmode=require is not supported; use sslmode instead")
	}
	if name := params["fallback_application_name"]; name != "" && params["application_name"] == "" {
		params["application_name"] = name
	}
	for _, withoutEffect := range []string{"gssencmode", "gsslib", "gssdelegation", "sslcompression", "load_balance_hosts", "fallback_application_name"} {
		delete(params, withoutEffect)
	}

	enabled, idle, interval, count := 1, 0, 0, 0
	for name, number := range map[string]*int{"keepalives": &enabled, "keepalives_idle": &idle, "keepalives_interval": &interval, "keepalives_count": &count} {
		if text, given := params[name]; given {
			var err error
			if *number, err = strconv.Atoi(text); err != nil || *number < 0 {
				return fmt.Errorf("%s must be a whole number", name)
			}
			delete(params, name)
		}
	}
	dialer := &net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: enabled != 0, Idle: time.Duration(idle) * time.Second, Interval: time.Duration(interval) * time.Second, Count: count,
	}}
	config.DialFunc = dialer.DialContext
	return nil
}
