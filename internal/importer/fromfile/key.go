package fromfile

import (
	"cmp"
	"encoding/hex"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const defaultKeyName = "imported"

// keyLine is a line whose kind is "key".
type keyLine struct {
	Kind   string        `json:"kind"`
	Org    strictjson.ID `json:"org"`
	ID     strictjson.ID `json:"id"`
	Key    string        `json:"key"`
	SHA256 string        `json:"key_sha256"`
	Name   string        `json:"name"`
	Role   hook.Role     `json:"role"`
	Scopes []hook.Scope  `json:"scopes"`
	// ExpiresAt may be in the past, so that the same file can be imported again later.
	ExpiresAt *time.Time `json:"expires_at"`
}

func (r *reader) readKey(line textfile.Line) error {
	var given keyLine
	if err := strictjson.Decode(line.Text, &given); err != nil {
		return err
	}
	orgName := hook.OrgName(given.Org)
	if err := r.checkOrg(orgName); err != nil {
		return err
	}
	key, err := given.key()
	if err != nil {
		return err
	}

	if key.ID != "" {
		if err := hook.CheckID("id", key.ID); err != nil {
			return err
		}
		if err := r.requireUnique(line, uniqueValue{kind: "key", field: "id", value: key.ID}); err != nil {
			return err
		}
	}
	if err := r.requireUnique(line, uniqueValue{kind: "key", field: "key", value: string(key.Digest[:])}); err != nil {
		return err
	}

	tenant := r.tenant(orgName)
	tenant.Keys = append(tenant.Keys, service.ImportedKey{Line: line.Number, OrgName: orgName, Key: *key})
	return nil
}

// key converts the line, which gives either the key's text or only its SHA-256 digest.
func (l *keyLine) key() (*hook.Key, error) {
	hasText := l.Key != ""
	hasDigest := l.SHA256 != ""
	if hasText == hasDigest {
		return nil, hook.Invalid("key", "or key_sha256 is required, and not both")
	}

	key := &hook.Key{ID: string(l.ID), Name: cmp.Or(l.Name, defaultKeyName), Role: l.Role, Scopes: l.Scopes}
	if l.ExpiresAt != nil {
		// The database stores the start of 1970 as "never".
		if l.ExpiresAt.Unix() <= 0 {
			return nil, hook.Invalid("expires_at", "must be after 1970; leave it out for a key that never expires")
		}
		key.ExpiresAt = l.ExpiresAt.UTC().Truncate(time.Microsecond)
	}
	if hasText {
		if err := hook.CheckKeyText("key", l.Key); err != nil {
			return nil, err
		}
		key.Bind(l.Key)
		return key, nil
	}

	digest, err := hex.DecodeString(l.SHA256)
	if err != nil || len(digest) != len(key.Digest) {
		return nil, hook.Invalid("key_sha256", "must be 64 hexadecimal digits")
	}
	key.Digest = hook.KeyDigest(digest)
	return key, nil
}
