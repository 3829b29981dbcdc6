// Package diagnose checks the signatures of a saved delivery. If a signature does not match, it looks for the usual
// mistakes in saving a delivery.
package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/signature"
)

// Finding is the result of checking one signature header.
type Finding struct {
	Header string
	// Err is nil for a valid signature.
	Err error
	// Harmless is set if Err does not make the delivery invalid, because a stronger signature is valid.
	Harmless bool
	Hint     string
}

// IsFailure reports whether the finding makes the delivery invalid.
func (f Finding) IsFailure() bool { return f.Err != nil && !f.Harmless }

// Delivery checks every signature in the headers, and returns one finding for each.
func Delivery(header http.Header, body []byte, secrets []string, now time.Time) []Finding {
	checks := checksFor(header, now)
	hasValidTimedSignature := slices.ContainsFunc(checks, func(c check) bool {
		return c.signsTime && c.verify(body, secrets) == nil
	})
	isRotating := strings.Contains(header.Get("Webhook-Signature"), " ") // The header has several signatures.

	var findings []Finding
	for _, c := range checks {
		err := c.verify(body, secrets)
		timestampErr, isStale := errors.AsType[*signature.TimestampError](err)
		isMismatch := errors.Is(err, signature.ErrMismatch)

		finding := Finding{Header: c.header, Err: err}
		switch {
		case isStale:
			finding.Hint = fmt.Sprintf(
				"The signature is right, but stale. To check it as of when it was sent, add --at %d.",
				timestampErr.SignedAt.Unix())
		case hasValidTimedSignature && errors.Is(err, signature.ErrSecret):
			finding.Harmless = true
			finding.Hint = "This secret signs only the other header."
		case hasValidTimedSignature && isMismatch && !c.signsTime && isRotating:
			finding.Harmless = true
			finding.Hint = "During a rotation this header is signed with the oldest secret only."
		case isMismatch:
			finding.Hint = explainMismatch(c, body, secrets)
		}
		findings = append(findings, finding)
	}
	return findings
}

// check verifies one signature header.
type check struct {
	// header is the header's name as the manual spells it.
	header string
	// signsTime is set if the signature covers a timestamp too, and not only the body.
	signsTime bool
	verify    func(body []byte, secrets []string) error
}

// otherSignatureHeader matches names such as X-KB-Signature, X-Hub-Signature-256 and X-Shopify-Hmac-Sha256.
var otherSignatureHeader = regexp.MustCompile(`(?i)-(signature(-256)?|hmac-sha256)$`)

// checksFor returns a check for each signature header, in order of name.
func checksFor(header http.Header, now time.Time) []check {
	var checks []check
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := header.Get(name)
		switch {
		case name == "Webhook-Signature":
			checks = append(checks, standardCheck("webhook-signature", header, now))
		case name == "Svix-Signature":
			checks = append(checks, standardCheck("svix-signature", onlySvixHeaders(header), now))
		case !otherSignatureHeader.MatchString(name), strings.HasPrefix(value, "sha1="):
			// This is not a signature that the signature package can check.
		case strings.Contains(value, "v1=") || strings.HasPrefix(value, "t="):
			checks = append(checks, timestampedCheck(name, value, now))
		default:
			checks = append(checks, bodyCheck(name, value))
		}
	}
	return checks
}

// onlySvixHeaders leaves out the standard headers, which the signature package would check instead of Svix's.
func onlySvixHeaders(header http.Header) http.Header {
	return http.Header{
		"Svix-Id":        header.Values("Svix-Id"),
		"Svix-Timestamp": header.Values("Svix-Timestamp"),
		"Svix-Signature": header.Values("Svix-Signature"),
	}
}

func standardCheck(name string, header http.Header, now time.Time) check {
	verify := func(body []byte, secrets []string) error {
		return signature.VerifyStandard(header, body, now, secrets...)
	}
	return check{header: name, signsTime: true, verify: verify}
}

func timestampedCheck(name, value string, now time.Time) check {
	verify := func(body []byte, secrets []string) error {
		return signature.VerifyTimestamped(value, body, now, secrets...)
	}
	return check{header: strings.Replace(name, "-Kb-", "-KB-", 1), signsTime: true, verify: verify}
}

func bodyCheck(name, value string) check {
	verify := func(body []byte, secrets []string) error {
		return signature.VerifyBody(value, body, secrets...)
	}
	return check{header: name, verify: verify}
}
