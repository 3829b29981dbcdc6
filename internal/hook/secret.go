package hook

import (
	"slices"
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

// CheckSecretText accepts a secret that was made elsewhere.
func CheckSecretText(field, text string) error {
	const minLength = 16
	if len(text) < minLength {
		return Invalid(field, "must have at least %d characters", minLength)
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
		return nil, Refuse(CodeTooManySecrets,
			"%d earlier secrets are still valid, which is the limit; revoke them, or wait for one to expire", MaxPreviousSecrets)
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
