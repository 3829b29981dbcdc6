package hook

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Secret signs a webhook's deliveries.
type Secret struct {
	Text      string    `json:"text"`
	ExpiresAt time.Time `json:"expires_at,omitzero"` // zero for the current secret
}

// Secrets holds the current secret, then the earlier ones from newest to oldest.
type Secrets []Secret

// NewSecretText returns a new secret. Forty-eight letters and digits are valid
// base64 in both alphabets and need no padding, so every verifier reads them alike.
func NewSecretText() string { return "whsec_" + randomAlphanumeric(48) }

// Signing is the kind of a secret.
type Signing string

// A receiver checks HMAC with the secret itself, and Ed25519 with its public key.
const (
	HMAC    Signing = "hmac"
	Ed25519 Signing = "ed25519"
)

const (
	privateKeyPrefix = "whsk_"
	publicKeyPrefix  = "whpk_"
)

// NewSecret returns a new secret of this kind.
func (s Signing) NewSecret() (Secret, error) {
	if err := CheckOneOf("signing", s, HMAC, Ed25519); err != nil {
		return Secret{}, err
	}
	if s == HMAC {
		return Secret{Text: NewSecretText()}, nil
	}

	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Secret{}, fmt.Errorf("generate an Ed25519 key: %w", err)
	}
	return Secret{Text: privateKeyPrefix + base64.StdEncoding.EncodeToString(key)}, nil
}

// Signing returns the kind of the secret, which its prefix tells.
func (s Secret) Signing() Signing {
	if strings.HasPrefix(s.Text, privateKeyPrefix) {
		return Ed25519
	}
	return HMAC
}

// PrivateKey parses the secret as an Ed25519 key, and returns nil if it is not one. The text encodes the seed,
// optionally followed by the public key.
func (s Secret) PrivateKey() ed25519.PrivateKey {
	text, isKey := strings.CutPrefix(s.Text, privateKeyPrefix)
	if !isKey {
		return nil
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil
	}

	switch len(key) {
	case ed25519.PrivateKeySize:
		return key
	case ed25519.SeedSize:
		return ed25519.NewKeyFromSeed(key)
	default:
		return nil
	}
}

// hasValidPrivateKey reports whether the secret is an Ed25519 key whose public half belongs to its seed.
// Signing with any other public half can reveal the seed.
func (s Secret) hasValidPrivateKey() bool {
	key := s.PrivateKey()
	return key != nil && key.Equal(ed25519.NewKeyFromSeed(key.Seed()))
}

// Shared returns the text of an HMAC secret, which the receiver needs. It returns "" for an Ed25519 key, because a
// private key is never shown.
func (s Secret) Shared() string {
	if s.Signing() == Ed25519 {
		return ""
	}
	return s.Text
}

// PublicKey returns "" for a secret that has none.
func (s Secret) PublicKey() string {
	if s.Signing() != Ed25519 {
		return ""
	}
	return publicKeyPrefix + base64.StdEncoding.EncodeToString(s.PrivateKey()[ed25519.SeedSize:])
}

// MinSecretLength is the shortest length that is safe from guessing.
const MinSecretLength = 16

// CheckSecretText accepts a secret that was made elsewhere.
func CheckSecretText(field, text string) error {
	if len(text) < MinSecretLength {
		return Invalid(field, "must have at least %d characters", MinSecretLength)
	}
	return CheckImportedSecretText(field, text)
}

// punctuated matches a secret that was copied together with a quote, a comma or a semicolon, and so is not valid
// base64.
var punctuated = regexp.MustCompile(`^[` + quotes + `]wh(sec|sk|pk)_|^whsec_[\w+/=-]+[,;` + quotes + `]+$`)

// versioned matches a secret with a signature's version in front, as some dashboards show it: v1,whsec_….
var versioned = regexp.MustCompile(`^v\d+[a-z]?[,=] ?wh(sec|sk|pk)_`)

// CheckImportedSecretText is like [CheckSecretText], but allows any length.
// It is for a secret that a customer already has, and cannot be asked to change.
func CheckImportedSecretText(field, text string) error {
	if err := CheckNoStrayCharacters(field, text); err != nil {
		return err
	}

	secret := Secret{Text: text}
	switch {
	case versioned.MatchString(text):
		return Invalid(field,
			`starts with a signature's version, such as "v1,", which is not part of the secret; remove that`)
	case punctuated.MatchString(text):
		return Invalid(field, "has a quote, a comma or a semicolon before or after it; remove that")
	case strings.HasPrefix(text, publicKeyPrefix):
		return Invalid(field, "is a public key, which cannot sign; give the %s key", privateKeyPrefix)
	case secret.Signing() == Ed25519 && !secret.hasValidPrivateKey():
		const message = "is not an Ed25519 key: %s and the base64 of its seed, alone or followed by its public key"
		return Invalid(field, message, privateKeyPrefix)
	}
	return CheckName(field, text)
}

// ValidAt returns the secrets that sign an attempt made at now.
func (s Secrets) ValidAt(now time.Time) Secrets {
	expired := func(secret Secret) bool { return !secret.ExpiresAt.IsZero() && !now.Before(secret.ExpiresAt) }
	if !slices.ContainsFunc(s, expired) {
		return s
	}
	return slices.DeleteFunc(slices.Clone(s), expired)
}

// Rotate makes text the current secret and keeps the last one for the overlap.
// Older ones keep their own expiry, unless an overlap of 0 ends them all.
func (s Secrets) Rotate(text string, overlap time.Duration, now time.Time) (Secrets, error) {
	rotated := Secrets{{Text: text}}
	if overlap == 0 {
		return rotated, nil
	}
	rotated = append(rotated, s.ValidAt(now)...)
	if len(rotated)-1 > MaxPreviousSecrets {
		return nil, Errorf(CodeTooManySecrets,
			"%d earlier secrets are still valid, which is the limit; revoke them, or wait for one to expire",
			MaxPreviousSecrets)
	}
	rotated[1].ExpiresAt = now.Add(overlap)
	return rotated, nil
}

// OverlapEnd returns when the last earlier secret expires, or zero if none is valid.
func (s Secrets) OverlapEnd(now time.Time) time.Time {
	var end time.Time
	for _, secret := range s.ValidAt(now) {
		end = Latest(end, secret.ExpiresAt)
	}
	return end
}
