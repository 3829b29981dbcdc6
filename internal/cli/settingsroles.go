package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// This file reads the tables [roles.NAME], [oidc.groups] and [oidc.emails] of the settings file.
// It checks only their shape. [auth.NewRoles] checks their meaning.

const settingsGoFirst = "settings go above the first [table]"

// decodeRoles returns the scopes of each [roles.NAME] table.
func decodeRoles(value any) (map[hook.Role][]hook.Scope, error) {
	tables, isTable := value.(map[string]any)
	if !isTable {
		return nil, hook.Invalid("roles", "must be tables such as [roles.NAME]")
	}

	roles := map[hook.Role][]hook.Scope{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		scopes, err := decodeRole("roles."+name, tables[name])
		if err != nil {
			return nil, err
		}
		roles[hook.Role(name)] = scopes
	}
	return roles, nil
}

func decodeRole(field string, value any) ([]hook.Scope, error) {
	table, isTable := value.(map[string]any)
	if !isTable {
		return nil, hook.Invalid(field, "must be a table, [%s], with the key scopes", field)
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if key != "scopes" {
			return nil, hook.Invalid(field+"."+key, "is not a key of a role, which has only scopes; %s", settingsGoFirst)
		}
	}

	notAList := hook.Invalid(field+".scopes", `must be a list such as ["read", "retry"]`)
	items, isList := table["scopes"].([]any)
	if !isList {
		return nil, notAList
	}
	var scopes []hook.Scope
	for _, item := range items {
		scope, isString := item.(string)
		if !isString {
			return nil, notAList
		}
		scopes = append(scopes, hook.Scope(scope))
	}
	return scopes, nil
}

// addOIDCTables reads [oidc.groups] and [oidc.emails].
func (f *settingsFile) addOIDCTables(value any) error {
	tables, isTable := value.(map[string]any)
	if !isTable {
		return hook.Invalid("oidc", "must be the tables [oidc.groups] and [oidc.emails]")
	}

	for _, name := range slices.Sorted(maps.Keys(tables)) {
		var err error
		switch name {
		case "groups":
			f.roles.ByGroup, err = decodeRoleMapping("oidc.groups", tables[name])
		case "emails":
			f.roles.ByEmail, err = decodeRoleMapping("oidc.emails", tables[name])
		default:
			const advice = "a setting is written like oidc_issuer, and " + settingsGoFirst
			err = hook.Invalid("oidc."+name, "is neither [oidc.groups] nor [oidc.emails]; %s", advice)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeRoleMapping reads a table whose values are the names of roles.
func decodeRoleMapping(field string, value any) (map[string]hook.Role, error) {
	table, isTable := value.(map[string]any)
	if !isTable {
		return nil, hook.Invalid(field, `must be a table, [%s], with lines such as "NAME" = "support"`, field)
	}

	mapping := map[string]hook.Role{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		entry := fmt.Sprintf("%s.%q", field, name)
		if name == "" {
			return nil, hook.Invalid(entry, "has an empty name")
		}
		switch role := table[name].(type) {
		case string:
			mapping[name] = hook.Role(role)
		case map[string]any:
			return nil, hook.Invalid(entry, `is read as a table; put quotes around a name with a dot, as in "example.com"`)
		default:
			return nil, hook.Invalid(entry, `must be the name of one role, such as "support"`)
		}
	}
	return mapping, nil
}

// roleUser is a command that opens the database, and so must know the roles that keys and staff have.
type roleUser interface {
	UseRoles(auth.RoleSettings)
}

// passRolesToCommand gives the file's roles to the command that is about to run, and to its parents.
func (f *settingsFile) passRolesToCommand(parsed *kong.Context) {
	for _, step := range parsed.Path {
		if step.Command == nil {
			continue
		}
		if command, usesRoles := step.Command.Target.Addr().Interface().(roleUser); usesRoles {
			command.UseRoles(f.roles)
		}
	}
}
