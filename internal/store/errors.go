package store

import (
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// classify gives a driver's error its kind. It is permanent only where the database has refused the
// values themselves. Anything else, even a missing table or privilege, may pass without Arauto's help.
func classify(cause error) error {
	if _, classified := errors.AsType[*hook.Error](cause); cause == nil || classified {
		return cause
	}
	const untranslatable, uniqueViolation = "22P05", "23505"
	var permanent bool
	switch state := sqlState(cause); state {
	case untranslatable:
		return &hook.Error{Code: hook.CodeInvalid, Message: "the text has a character that the database's encoding cannot store", Cause: cause}
	case uniqueViolation: // a race with another node, whose row the next try will find
	case "":
		refusal, ok := errors.AsType[*sqlite.Error](cause)
		permanent = ok && slices.Contains(sqliteRefusals, refusal.Code())
	default:
		const badData, brokenConstraint = "22", "23"
		permanent = state[:2] == badData || state[:2] == brokenConstraint
	}
	if permanent {
		return broken(cause)
	}
	return &hook.Error{Code: hook.CodeUnavailable, Message: "the database is unavailable; try again", RetryAfter: time.Second, Cause: cause}
}

var sqliteRefusals = []int{
	sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_CONSTRAINT_NOTNULL, sqlite3.SQLITE_CONSTRAINT_CHECK,
	sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY,
}

// broken marks an error that no second try will mend.
func broken(cause error) error {
	if cause == nil {
		return nil
	}
	return &hook.Error{Code: hook.CodeInternal, Message: "the database cannot store or read this", Cause: cause}
}

// sqlState is PostgreSQL's code for an error, or "".
func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && len(refusal.Code) == 5 {
		return refusal.Code
	}
	return ""
}
