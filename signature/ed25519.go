package signature

import (
	"crypto/ed25519"
	"strings"
)

const publicKeyPrefix = "whpk_"

// isShared is false for what anyone could sign with: a public key, however it
// was pasted, or an empty secret, as from an unset variable.
func isShared(secret string) bool {
	secret = clean(secret)
	return secret != "" && !strings.Contains(secret, publicKeyPrefix)
}

func publicKeys(secrets []string) (keys []ed25519.PublicKey) {
	for _, secret := range secrets {
		if text, isPublic := strings.CutPrefix(clean(secret), publicKeyPrefix); isPublic && len(decodeKey(text)) == ed25519.PublicKeySize {
			keys = append(keys, decodeKey(text))
		}
	}
	return keys
}

func matchEd25519(given [][]byte, keys []ed25519.PublicKey, prefix string, body []byte) bool {
	// Each try hashes the whole body, so a forged header must not ask for many.
	const maxTries = 8
	for _, key := range keys {
		for _, candidate := range given[:min(len(given), maxTries)] {
			if ed25519.Verify(key, append([]byte(prefix), body...), candidate) {
				return true
			}
		}
	}
	return false
}
