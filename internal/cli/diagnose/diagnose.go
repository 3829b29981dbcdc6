// Package diagnose checks a saved delivery, and works out what went wrong in the saving.
package diagnose

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/signature"
)

// Finding is the verdict on one signature header.
type Finding struct {
	Header string
	// Err is nil for a valid signature.
	Err error
	// Excused is set for a failure that does not count, because a stronger signature is valid.
	Excused bool
	Hint    string
}

type check struct {
	header      string
	timestamped bool
	verify      func(body []byte, secrets []string) error
}

var ownSignature = regexp.MustCompile(`(?i)-(signature(-256)?|hmac-sha256)$`)

func checksFor(header http.Header, now time.Time) (checks []check) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		switch value := header.Get(name); {
		case name == "Webhook-Signature":
			checks = append(checks, check{"webhook-signature", true, func(body []byte, secrets []string) error {
				return signature.VerifyStandard(header, body, now, secrets...)
			}})
		case name == "Svix-Signature":
			own := http.Header{"Svix-Id": header.Values("Svix-Id"), "Svix-Timestamp": header.Values("Svix-Timestamp"), name: header.Values(name)}
			checks = append(checks, check{"svix-signature", true, func(body []byte, secrets []string) error {
				return signature.VerifyStandard(own, body, now, secrets...)
			}})
		case !ownSignature.MatchString(name), strings.HasPrefix(value, "sha1="):
		case strings.Contains(value, "v1=") || strings.HasPrefix(value, "t="):
			checks = append(checks, check{strings.Replace(name, "-Kb-", "-KB-", 1), true, func(body []byte, secrets []string) error {
				return signature.VerifyTimestamped(value, body, now, secrets...)
			}})
		default:
			checks = append(checks, check{name, false, func(body []byte, secrets []string) error { return signature.VerifyBody(value, body, secrets...) }})
		}
	}
	return checks
}

// Delivery checks every signature that the headers have. It is valid if each one is, or is excused.
func Delivery(header http.Header, body []byte, secrets []string, now time.Time) (findings []Finding, valid bool) {
	checks := checksFor(header, now)
	proven := slices.ContainsFunc(checks, func(c check) bool { return c.timestamped && c.verify(body, secrets) == nil })
	valid = len(checks) > 0
	for _, c := range checks {
		finding := Finding{Header: c.header, Err: c.verify(body, secrets)}
		stale, isStale := errors.AsType[*signature.TimestampError](finding.Err)
		switch mismatch := errors.Is(finding.Err, signature.ErrMismatch); {
		case finding.Err == nil:
		case isStale:
			finding.Hint = fmt.Sprintf("The signature is right, but stale. To check it as of when it was sent, add --at %d.", stale.SignedAt.Unix())
		case proven && errors.Is(finding.Err, signature.ErrSecret):
			finding.Excused, finding.Hint = true, "This secret signs only the other header."
		case proven && mismatch && !c.timestamped && strings.Contains(header.Get("Webhook-Signature"), " "):
			finding.Excused, finding.Hint = true, "During a rotation this header is signed with the oldest secret only."
		case mismatch:
			finding.Hint = explainMismatch(c, body, secrets)
		}
		findings, valid = append(findings, finding), valid && (finding.Err == nil || finding.Excused)
	}
	return findings, valid
}

// explainMismatch undoes each usual accident in turn, to see whether the signature then matches.
func explainMismatch(c check, body []byte, secrets []string) string {
	matches := func(body []byte, secrets []string) bool {
		err := c.verify(body, secrets)
		return err == nil || errors.Is(err, signature.ErrTimestamp)
	}
	decoded, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(body)))
	var compact bytes.Buffer
	_ = json.Compact(&compact, decoded)
	for _, accident := range []struct {
		original []byte
		hint     string
	}{
		{bytes.TrimRight(body, "\r\n"), "A trailing newline was added to the body; without it the signature matches. Save it with printf %s, not echo."},
		{append(slices.Clone(body), '\n'), "The body has lost its trailing newline; with it the signature matches."},
		{bytes.TrimRight(decoded, "\r\n"), "The body was saved with a byte order mark, or as UTF-16; as plain UTF-8 the signature matches."},
		{compact.Bytes(), "The body was reformatted; without the added whitespace the signature matches. Verify the raw bytes, before parsing."},
	} {
		if matches(accident.original, secrets) {
			return accident.hint
		}
	}
	for _, secret := range secrets {
		if matches(body, []string{"whsec_" + strings.Trim(secret, " \t\r\n\"'")}) {
			return "The secret has lost its whsec_, which is part of this header's key."
		}
	}
	return "Either the secret is not this webhook's, or the body or a signed header has changed."
}
