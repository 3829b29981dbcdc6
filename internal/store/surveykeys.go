package store

import (
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// KeyGrant is what an operator key was given: either a role or scopes.
type KeyGrant struct {
	Role   hook.Role
	Scopes []hook.Scope
}

// readKeyGrants reads the grants of the operator keys that are neither revoked nor expired.
func (s *surveyor) readKeyGrants() error {
	if !s.isFormat3OrLater {
		return nil
	}

	now := time.Now()
	var joined string
	err := s.readRow(`
		SELECT COALESCE(string_agg(role || ':' || scopes, ';'), '') FROM api_keys
		WHERE org_id = 0 AND revoked_at = 0 AND (expires_at = 0 OR expires_at > $1)`,
		db.Args{db.Time(&now)}, &joined)
	if err != nil {
		return fmt.Errorf("read the operator keys: %w", err)
	}

	s.survey.KeyGrants = []KeyGrant{}
	for _, row := range strings.FieldsFunc(joined, func(character rune) bool { return character == ';' }) {
		role, scopes, _ := strings.Cut(row, ":")
		grant := KeyGrant{Role: hook.Role(role)}
		for scope := range strings.FieldsSeq(scopes) {
			grant.Scopes = append(grant.Scopes, hook.Scope(scope))
		}
		s.survey.KeyGrants = append(s.survey.KeyGrants, grant)
	}
	return nil
}
