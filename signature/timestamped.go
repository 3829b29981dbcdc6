package signature

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// SignTimestamped returns a header value "t=…,v1=…", with a v1 for each secret.
func SignTimestamped(body []byte, now time.Time, secrets ...string) string {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	parts := []string{"t=" + timestamp}
	for _, key := range textKeys(secrets) {
		parts = append(parts, "v1="+hex.EncodeToString(sum(key, timestamp+".", body)))
	}
	return strings.Join(parts, ",")
}

// VerifyTimestamped returns nil if a header value "t=…,v1=…" shows that one of the
// secrets signed the body within [Tolerance] of now.
func VerifyTimestamped(value string, body []byte, now time.Time, secrets ...string) error {
	if value == "" {
		return fmt.Errorf("%w: the signature", ErrMissing)
	}
	var timestamp string
	var given [][]byte
	for part := range strings.SplitSeq(value, ",") {
		switch name, text, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "t":
			timestamp = text
		case "v1":
			if decoded, err := hex.DecodeString(text); err == nil {
				given = append(given, decoded)
			}
		}
	}
	signedAt, err := parseTimestamp(timestamp)
	if err != nil {
		return err
	}
	if len(given) == 0 {
		return fmt.Errorf("%w: it holds no v1=HEX signature", ErrMalformed)
	}
	if err := match(given, textKeys(secrets), timestamp+".", body); err != nil {
		return blameSecrets(err, secrets)
	}
	return checkTimestamp(signedAt, now)
}
