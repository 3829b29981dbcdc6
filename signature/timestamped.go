package signature

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// SignTimestamped returns a header value "t=…,v1=…", with one v1 for each secret.
func SignTimestamped(body []byte, now time.Time, secrets ...string) string {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	parts := []string{"t=" + timestamp}
	for _, key := range textKeys(secrets) {
		parts = append(parts, "v1="+hex.EncodeToString(computeHMAC(key, timestamp+".", body)))
	}
	return strings.Join(parts, ",")
}

// VerifyTimestamped returns nil if a header value "t=…,v1=…" shows that one of the secrets signed the body within
// [Tolerance] of now.
func VerifyTimestamped(value string, body []byte, now time.Time, secrets ...string) error {
	if value == "" {
		return fmt.Errorf("%w: the signature", ErrMissing)
	}

	timestamp, signatures := splitTimestamped(value)
	signedAt, err := parseTimestamp(timestamp)
	if err != nil {
		return err
	}
	if len(signatures) == 0 {
		return fmt.Errorf("%w: it contains no v1=HEX signature", ErrMalformed)
	}

	if err := verifyHMAC(signatures, textKeys(secrets), timestamp+".", body); err != nil {
		return likelyCause(err, secrets)
	}
	return checkTimestamp(signedAt, now)
}

// splitTimestamped returns the timestamp and the decoded signatures. It skips the parts that it cannot read.
func splitTimestamped(value string) (string, [][]byte) {
	var timestamp string
	var signatures [][]byte
	for part := range strings.SplitSeq(value, ",") {
		name, text, _ := strings.Cut(strings.TrimSpace(part), "=")
		switch name {
		case "t":
			timestamp = text
		case "v1":
			decoded, err := hex.DecodeString(text)
			if err != nil {
				continue
			}
			signatures = append(signatures, decoded)
		}
	}
	return timestamp, signatures
}
