package signature

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// These are the headers of Standard Webhooks.
const (
	idHeader        = "webhook-id"
	timestampHeader = "webhook-timestamp"
	signatureHeader = "webhook-signature"
)

// SignStandard sets webhook-id, webhook-timestamp and webhook-signature, with one signature for each secret.
func SignStandard(header http.Header, id string, body []byte, now time.Time, secrets ...string) error {
	keys, err := standardKeys(secrets)
	if err != nil {
		return err
	}

	timestamp := strconv.FormatInt(now.Unix(), 10)
	prefix := id + "." + timestamp + "."
	signatures := make([]string, len(keys))
	for i, key := range keys {
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(computeHMAC(key, prefix, body))
	}

	header.Set(idHeader, id)
	header.Set(timestampHeader, timestamp)
	header.Set(signatureHeader, strings.Join(signatures, " "))
	return nil
}

// VerifyStandard returns nil if one of the secrets signed the body and its webhook-id within [Tolerance] of now.
//
// A secret that starts with whpk_ is an Ed25519 public key, and checks v1a signatures. If there is no
// webhook-signature, the headers may have the names that Svix gives them: svix-id, svix-timestamp and svix-signature.
func VerifyStandard(header http.Header, body []byte, now time.Time, secrets ...string) error {
	header = withStandardNames(header)
	for _, name := range []string{signatureHeader, idHeader, timestampHeader} {
		if header.Get(name) == "" {
			return fmt.Errorf("%w: %s", ErrMissing, name)
		}
	}

	timestamp := header.Get(timestampHeader)
	signedAt, err := parseTimestamp(timestamp)
	if err != nil {
		return err
	}
	signatures, err := parseStandardSignatures(header.Values(signatureHeader))
	if err != nil {
		return err
	}

	hmacKeys, err := standardKeys(secrets)
	ed25519Keys := publicKeys(secrets)
	if err != nil && len(ed25519Keys) == 0 {
		return err
	}

	prefix := header.Get(idHeader) + "." + timestamp + "."
	matches := verifyHMAC(signatures.hmac, hmacKeys, prefix, body) == nil ||
		matchesEd25519(signatures.ed25519, ed25519Keys, prefix, body)
	if !matches {
		return likelyCause(ErrMismatch, secrets)
	}
	return checkTimestamp(signedAt, now)
}

// withStandardNames returns Svix's headers under the standard names, if only Svix's signature is present.
func withStandardNames(header http.Header) http.Header {
	if header.Get(signatureHeader) != "" || header.Get("Svix-Signature") == "" {
		return header
	}
	return http.Header{
		"Webhook-Id":        header.Values("Svix-Id"),
		"Webhook-Timestamp": header.Values("Svix-Timestamp"),
		"Webhook-Signature": header.Values("Svix-Signature"),
	}
}

// standardSignatures are the decoded signatures of a webhook-signature header, by algorithm.
type standardSignatures struct {
	hmac    [][]byte
	ed25519 [][]byte
}

// parseStandardSignatures skips the versions that it does not know, as the specification asks.
func parseStandardSignatures(values []string) (standardSignatures, error) {
	var signatures standardSignatures
	for entry := range strings.FieldsSeq(strings.Join(values, " ")) {
		version, text, _ := strings.Cut(entry, ",")
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			continue
		}
		switch version {
		case "v1":
			signatures.hmac = append(signatures.hmac, decoded)
		case "v1a":
			signatures.ed25519 = append(signatures.ed25519, decoded)
		}
	}

	if len(signatures.hmac) == 0 && len(signatures.ed25519) == 0 {
		err := fmt.Errorf("%w: %s contains no v1,BASE64 or v1a,BASE64 signature", ErrMalformed, signatureHeader)
		return standardSignatures{}, err
	}
	return signatures, nil
}

// matchesEd25519 reports whether one of the keys verifies one of the signatures. It checks at most maxSignatures
// signatures.
func matchesEd25519(signatures [][]byte, keys []ed25519.PublicKey, prefix string, body []byte) bool {
	// Each check hashes the whole body, so a forged header must not be able to cause many checks.
	const maxSignatures = 8
	signatures = signatures[:min(len(signatures), maxSignatures)]

	for _, key := range keys {
		for _, signature := range signatures {
			message := append([]byte(prefix), body...)
			if ed25519.Verify(key, message, signature) {
				return true
			}
		}
	}
	return false
}
