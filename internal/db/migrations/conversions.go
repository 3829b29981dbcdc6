package migrations

import (
	"bytes"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/migrations/convert"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The conversions in this file run in the transaction that enters format 3, so they run exactly once. Converting a
// text twice would change its meaning.

// convertFilters rewrites the stored filters whose results would change in format 3's language.
func convertFilters(tx *db.Tx) error {
	var changes []db.Args
	err := tx.Query("SELECT ref, filter FROM webhooks WHERE filter <> ''", nil, func(rows db.Rows) error {
		var ref int64
		var filter string
		if err := rows.Scan(&ref, &filter); err != nil {
			return err
		}
		if converted := convert.Filter(filter); converted != filter {
			changes = append(changes, db.Args{ref, converted})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tx.ExecEach("UPDATE webhooks SET filter = $2 WHERE ref = $1", changes)
}

// convertSchemas rewrites the stored schemas whose patterns only RE2 reads.
// It takes one catalog entry at a time, since an entry may be large.
func convertSchemas(tx *db.Tx) error {
	names, err := db.QueryList[string](tx, "SELECT name FROM event_types")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := convertSchemasOf(tx, name); err != nil {
			return fmt.Errorf("event type %q: %w", name, err)
		}
	}
	return nil
}

func convertSchemasOf(tx *db.Tx, name string) error {
	var stored []byte
	var versions map[string]hook.TypeVersion
	const query = "SELECT json_schema, versions FROM event_types WHERE name = $1"
	if err := tx.Query(query, db.Args{name}, db.Into(&stored, db.JSONMap(&versions))); err != nil {
		return err
	}

	converted := convert.Schema(stored)
	isChanged := !bytes.Equal(converted, stored)
	for apiVersion, version := range versions {
		convertedVersion := convert.Schema(version.Schema)
		isChanged = isChanged || !bytes.Equal(convertedVersion, version.Schema)
		version.Schema = convertedVersion
		versions[apiVersion] = version
	}
	if !isChanged {
		return nil
	}

	encodedVersions, err := db.JSONMap(&versions).Value()
	if err != nil {
		return fmt.Errorf("encode the versions: %w", err)
	}
	return tx.Exec("UPDATE event_types SET json_schema = $2, versions = $3 WHERE name = $1", name, converted,
		encodedVersions)
}
