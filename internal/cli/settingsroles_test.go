package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func writeSettings(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "arauto.toml")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAMistakeInTheRoleTablesIsNamed(t *testing.T) {
	tests := []struct{ name, settings, want string }{
		{"an unknown scope", "[roles.a]\nscopes = ['reed']", "roles.a.scopes[0]"},
		{"scopes as a string", "[roles.a]\nscopes = 'read'", "roles.a.scopes: must be a list"},
		{"a built-in role", "[roles.admin]\nscopes = ['read']", "roles.admin: is a built-in role"},
		{"a setting below a role", "[roles.a]\nscopes = ['read']\nlisten = ':1'", "settings go above the first"},
		{"a setting in the oidc table", "[oidc]\nissuer = 'a'", "written like oidc_issuer"},
		{"an unknown role", "[oidc.groups]\nteam = 'suport'", `oidc.groups."team"`},
		{"a list of roles", "[oidc.groups]\nteam = ['viewer']", "the name of one role"},
		{"a dot without quotes", "[oidc.groups]\nexample.com = 'viewer'", "put quotes around"},
		{"a wildcard", "[oidc.emails]\n'*@example.com' = 'viewer'", "no wildcard"},
		{"no provider", "[oidc.groups]\nteam = 'viewer'", "--oidc-issuer: is required"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := run(t, "", "doctor", "--data-dir", t.TempDir(), "--config", writeSettings(t, test.settings))
			expect.Contains(t, got.stdout+got.stderr, test.want)
			if got.status == 0 {
				t.Error("the command succeeded, want a failure")
			}
		})
	}
}

func TestACommandThatOpensTheDatabaseChecksTheRoles(t *testing.T) {
	settings := writeSettings(t, "[roles.a]\nscopes = ['reed']")
	expectRun(t, 1, "roles.a.scopes[0]", "operator-key", "list", "--data-dir", t.TempDir(), "--config", settings)
}
