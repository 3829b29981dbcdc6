package signature

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// This file turns secrets, as people paste them, into keys.

const (
	secretPrefix    = "whsec_"
	publicKeyPrefix = "whpk_"
)

// versionPrefix matches a secret with a signature's version in front, as some dashboards show it: v1,whsec_….
var versionPrefix = regexp.MustCompile(`^v\d+[a-z]?[,=] ?wh(sec|sk|pk)_`)

// CheckSecret returns an error that wraps [ErrSecret] if a secret was pasted with a signature's version in front,
// as in "v1,whsec_…". The Verify functions report this only when a delivery fails, so call CheckSecret at start-up.
func CheckSecret(secret string) error {
	if versionPrefix.MatchString(cleanSecret(secret)) {
		return fmt.Errorf(`%w: it starts with a signature's version, such as "v1,", `+
			`which is not part of the secret; remove that`, ErrSecret)
	}
	return nil
}

// likelyCause returns the error from [CheckSecret] if one of the secrets is malformed, because that is the likely cause
// of the failure. Otherwise it returns failure.
func likelyCause(failure error, secrets []string) error {
	for _, secret := range secrets {
		if err := CheckSecret(secret); err != nil {
			return err
		}
	}
	return failure
}

// cleanSecret removes stray characters that are often copied with a secret: invisible characters anywhere in it, and
// spaces, quotes, commas or semicolons around it.
func cleanSecret(secret string) string {
	visible := strings.Map(dropInvisible, secret)
	return strings.TrimFunc(visible, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`‘’“”«»,;", r)
	})
}

func dropInvisible(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return -1
	}
	return r
}

// isHMACSecret reports whether a secret is safe to use as an HMAC key. It returns false for a public key and for an
// empty secret, such as an unset variable, because anyone could sign with those.
func isHMACSecret(secret string) bool {
	cleaned := cleanSecret(secret)
	return cleaned != "" && !strings.Contains(cleaned, publicKeyPrefix)
}

// textKeys returns the HMAC keys for the formats that use a secret's text as the key. A secret with stray characters
// gives two keys, with and without those characters, because the other side may have stored them too.
func textKeys(secrets []string) [][]byte {
	var keys [][]byte
	for _, secret := range secrets {
		if !isHMACSecret(secret) {
			continue
		}
		keys = append(keys, []byte(secret))

		cleaned := cleanSecret(secret)
		if cleaned != secret {
			keys = append(keys, []byte(cleaned))
		}
	}
	return keys
}

// standardKeys returns the HMAC keys of Standard Webhooks, which decodes a secret from base64. It skips a secret that
// is not base64: during a rotation away from an imported secret, only the new secret signs this format.
func standardKeys(secrets []string) ([][]byte, error) {
	var keys [][]byte
	for _, secret := range secrets {
		if !isHMACSecret(secret) {
			continue
		}
		key := decodeKey(strings.TrimPrefix(cleanSecret(secret), secretPrefix))
		if len(key) > 0 {
			keys = append(keys, key)
		}
	}

	if len(keys) == 0 {
		err := fmt.Errorf("%w: Standard Webhooks needs whsec_, or whpk_ to verify, followed by base64", ErrSecret)
		return nil, likelyCause(err, secrets)
	}
	return keys, nil
}

// publicKeys returns the Ed25519 public keys among the secrets.
func publicKeys(secrets []string) []ed25519.PublicKey {
	var keys []ed25519.PublicKey
	for _, secret := range secrets {
		text, isPublic := strings.CutPrefix(cleanSecret(secret), publicKeyPrefix)
		if !isPublic {
			continue
		}
		key := decodeKey(text)
		if len(key) == ed25519.PublicKeySize {
			keys = append(keys, key)
		}
	}
	return keys
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodeKey reads base64 in either alphabet, with or without padding. It returns nil for any other text.
func decodeKey(text string) []byte {
	unpadded := strings.TrimRight(text, "=")
	key, err := base64.RawStdEncoding.DecodeString(toStandardAlphabet.Replace(unpadded))
	if err != nil {
		return nil
	}
	return key
}
