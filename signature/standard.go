package signature

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers of Standard Webhooks.
const (
	idHeader        = "webhook-id"
	timestampHeader = "webhook-timestamp"
	signatureHeader = "webhook-signature"
)

// SignStandard sets webhook-id, webhook-timestamp and webhook-signature, with a signature for each secret.
func SignStandard(header http.Header, id string, body []byte, now time.Time, secrets ...string) error {
	keys, err := decodedKeys(secrets)
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signatures := make([]string, len(keys))
	for i, key := range keys {
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(sum(key, id+"."+timestamp+".", body))
	}
	header.Set(idHeader, id)
	header.Set(timestampHeader, timestamp)
	header.Set(signatureHeader, strings.Join(signatures, " "))
	return nil
}

// VerifyStandard returns nil if one of the secrets signed the body, with its
// webhook-id, within [Tolerance] of now. A secret that starts with whpk_ is an
// Ed25519 public key, and checks v1a signatures. Where there is no webhook-signature,
// the headers may have the names that Svix gives them: svix-id, svix-timestamp and svix-signature.
func VerifyStandard(header http.Header, body []byte, now time.Time, secrets ...string) error {
	if svix := header; header.Get(signatureHeader) == "" && svix.Get("Svix-Signature") != "" {
		header = http.Header{"Webhook-Id": svix.Values("Svix-Id"), "Webhook-Timestamp": svix.Values("Svix-Timestamp"), "Webhook-Signature": svix.Values("Svix-Signature")}
	}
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
	given := map[string][][]byte{} // by version; others than these two are passed over, as the specification asks
	for entry := range strings.FieldsSeq(strings.Join(header.Values(signatureHeader), " ")) {
		version, text, _ := strings.Cut(entry, ",")
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			given[version] = append(given[version], decoded)
		}
	}
	if len(given["v1"])+len(given["v1a"]) == 0 {
		return fmt.Errorf("%w: %s holds no v1,BASE64 or v1a,BASE64 signature", ErrMalformed, signatureHeader)
	}
	keys, err := decodedKeys(secrets)
	public := publicKeys(secrets)
	if err != nil && len(public) == 0 {
		return err
	}
	prefix := header.Get(idHeader) + "." + timestamp + "."
	if match(given["v1"], keys, prefix, body) != nil && !matchEd25519(given["v1a"], public, prefix, body) {
		return blameSecrets(ErrMismatch, secrets)
	}
	return checkTimestamp(signedAt, now)
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

func decodeKey(text string) []byte {
	key, err := base64.RawStdEncoding.DecodeString(toStandardAlphabet.Replace(strings.TrimRight(text, "=")))
	if err != nil {
		return nil
	}
	return key
}

// decodedKeys passes over a secret that is not base64: in a rotation away from an
// imported one, only the new secret signs this format.
func decodedKeys(secrets []string) (keys [][]byte, _ error) {
	for _, secret := range secrets {
		if key := decodeKey(strings.TrimPrefix(clean(secret), "whsec_")); len(key) > 0 && isShared(secret) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		err := fmt.Errorf("%w: Standard Webhooks needs whsec_, or whpk_ to verify, followed by base64", ErrSecret)
		return nil, blameSecrets(err, secrets)
	}
	return keys, nil
}
