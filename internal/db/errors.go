package db

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// These are PostgreSQL's codes for errors, and the classes with which such codes start.
const (
	untranslatableCharacter = "22P05"
	uniqueViolation         = "23505"
	dataException           = "22"
	constraintViolation     = "23"
)

// sqliteDataErrors are the codes with which SQLite rejects the values themselves.
var sqliteDataErrors = []int{
	sqlite3.SQLITE_TOOBIG,
	sqlite3.SQLITE_MISMATCH,
	sqlite3.SQLITE_CONSTRAINT_NOTNULL,
	sqlite3.SQLITE_CONSTRAINT_CHECK,
	sqlite3.SQLITE_CONSTRAINT_UNIQUE,
	sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY,
}

// Classify marks a driver's error as permanent or transient. It is permanent only if the database has rejected
// the values themselves. Anything else, even a missing table or privilege, may be fixed without Arauto's help.
func Classify(cause error) error {
	if cause == nil {
		return nil
	}
	if _, isClassified := errors.AsType[*hook.Error](cause); isClassified {
		return cause
	}
	if SQLState(cause) == untranslatableCharacter {
		return &hook.Error{
			Code:    hook.CodeInvalid,
			Message: "the text has a character that the database's encoding cannot store",
			Cause:   cause,
		}
	}
	if rejectsData(cause) {
		return Permanent(cause)
	}
	return &hook.Error{
		Code:       hook.CodeUnavailable,
		Message:    "the database is unavailable; try again",
		RetryAfter: time.Second,
		Cause:      cause,
	}
}

func rejectsData(err error) bool {
	if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok {
		return slices.Contains(sqliteDataErrors, sqliteErr.Code())
	}
	state := SQLState(err)
	if state == uniqueViolation {
		return false // This is a race with another node. The next try will find that node's row.
	}
	return strings.HasPrefix(state, dataException) || strings.HasPrefix(state, constraintViolation)
}

// Permanent marks an error that trying again will not fix. It returns nil for nil.
func Permanent(cause error) error {
	if cause == nil {
		return nil
	}
	return &hook.Error{Code: hook.CodeInternal, Message: "the database cannot store or read this", Cause: cause}
}

// SQLState returns PostgreSQL's code for an error, or "".
func SQLState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
