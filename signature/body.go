package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

// SignBody returns the hexadecimal HMAC-SHA256 of the body alone.
func SignBody(body []byte, secret string) string {
	return hex.EncodeToString(computeHMAC([]byte(secret), "", body))
}

// VerifyBody returns nil if a header value is the HMAC-SHA256 of the body under one of the secrets. The value may be
// in hexadecimal or base64, with or without "sha256=" before it.
//
// This format signs no time, so it cannot detect a replayed request. Remember the event ids that you have seen.
func VerifyBody(value string, body []byte, secrets ...string) error {
	if value == "" {
		return fmt.Errorf("%w: the signature", ErrMissing)
	}

	text := strings.TrimPrefix(strings.TrimSpace(value), "sha256=")
	signature, err := hex.DecodeString(text)
	if err != nil {
		signature, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil || len(signature) != sha256.Size {
		return fmt.Errorf("%w: it is not a SHA-256 sum in hexadecimal or base64", ErrMalformed)
	}

	if err := verifyHMAC([][]byte{signature}, textKeys(secrets), "", body); err != nil {
		return likelyCause(err, secrets)
	}
	return nil
}
