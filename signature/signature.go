// Package signature signs and verifies webhook deliveries in three formats:
//
//   - Standard Webhooks, in the webhook-signature header, as an HMAC or with Ed25519. Prefer this one.
//   - Timestamped, "t=…,v1=…", as in X-KB-Signature and Stripe-Signature.
//   - Body-only, a hexadecimal HMAC as in X-Xuru-Signature and X-Hub-Signature-256.
//
// Always verify the body's raw bytes, before any JSON parsing. A verifier takes
// several secrets, so that it keeps working through a rotation, and compares in
// constant time. A secret that was pasted with spaces or quotes around it, or with
// an invisible character, verifies what the clean one signed.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Tolerance is how far a delivery's timestamp may be from the clock, either way.
const Tolerance = 5 * time.Minute

// Every error of this package wraps one of these.
var (
	// ErrMissing means that a header is absent.
	ErrMissing = errors.New("missing header")
	// ErrMalformed means that a header cannot be read.
	ErrMalformed = errors.New("malformed header")
	// ErrMismatch means that no signature was made over this body with any of the secrets.
	ErrMismatch = errors.New("no signature matches")
	// ErrTimestamp means that the signature is right but too old or too new. The error is a [*TimestampError].
	ErrTimestamp = errors.New("timestamp out of tolerance")
	// ErrSecret means that no secret can be used. The fault is the verifier's, not the delivery's.
	ErrSecret = errors.New("unusable secret")
)

// TimestampError is a delivery that was signed more than [Tolerance] from now.
type TimestampError struct {
	SignedAt, Now time.Time
}

func (e *TimestampError) Error() string {
	distance, side := e.Now.Sub(e.SignedAt), "before"
	if distance < 0 {
		side = "after"
	}
	return fmt.Sprintf("%v: signed at %s, %s %s now; the tolerance is %s",
		ErrTimestamp, e.SignedAt.UTC().Format(time.RFC3339), distance.Abs().Round(time.Second), side, Tolerance)
}

// Unwrap returns [ErrTimestamp].
func (e *TimestampError) Unwrap() error { return ErrTimestamp }

func sum(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// match reports whether any of the given sums is that of the body under any key.
func match(given, keys [][]byte, prefix string, body []byte) error {
	if len(keys) == 0 {
		return fmt.Errorf("%w: none was given", ErrSecret)
	}
	for _, key := range keys {
		expected := sum(key, prefix, body)
		for _, candidate := range given {
			if hmac.Equal(candidate, expected) {
				return nil
			}
		}
	}
	return ErrMismatch
}

// textKeys has a secret with stray characters both ways, since the other side may hold it with them too.
func textKeys(secrets []string) (keys [][]byte) {
	for _, secret := range secrets {
		if !isShared(secret) {
			continue
		}
		keys = append(keys, []byte(secret))
		if cleaned := clean(secret); cleaned != secret {
			keys = append(keys, []byte(cleaned))
		}
	}
	return keys
}

func parseTimestamp(text string) (time.Time, error) {
	seconds, err := strconv.ParseUint(text, 10, 48)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w: the timestamp is not a number of seconds", ErrMalformed)
	}
	return time.Unix(int64(seconds), 0), nil
}

func checkTimestamp(signedAt, now time.Time) error {
	if now.Truncate(time.Second).Sub(signedAt).Abs() > Tolerance {
		return &TimestampError{SignedAt: signedAt, Now: now}
	}
	return nil
}
