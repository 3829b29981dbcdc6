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
// webhook-id, within [Tolerance] of now.
func VerifyStandard(header http.Header, body []byte, now time.Time, secrets ...string) error {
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
	var given [][]byte
	for entry := range strings.FieldsSeq(strings.Join(header.Values(signatureHeader), " ")) {
		// Other versions are passed over, as the specification asks.
		if text, isV1 := strings.CutPrefix(entry, "v1,"); isV1 {
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				given = append(given, decoded)
			}
		}
	}
	if len(given) == 0 {
		return fmt.Errorf("%w: %s holds no v1,BASE64 signature", ErrMalformed, signatureHeader)
	}
	keys, err := decodedKeys(secrets)
	if err != nil {
		return err
	}
	if err := match(given, keys, header.Get(idHeader)+"."+timestamp+".", body); err != nil {
		return err
	}
	return checkTimestamp(signedAt, now)
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodedKeys passes over a secret that is not base64: in a rotation away from an
// imported one, only the new secret signs this format.
func decodedKeys(secrets []string) (keys [][]byte, _ error) {
	for _, secret := range secrets {
		text := toStandardAlphabet.Replace(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
		if key, err := base64.RawStdEncoding.DecodeString(text); err == nil && len(key) > 0 {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w: Standard Webhooks needs whsec_ followed by base64", ErrSecret)
	}
	return keys, nil
}
