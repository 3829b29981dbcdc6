package diagnose

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/signature"
)

// explainMismatch undoes each usual mistake in turn, and returns a hint for the one that makes the signature match.
func explainMismatch(c check, body []byte, secrets []string) string {
	for _, repair := range bodyRepairs(body) {
		if c.matchesAtAnyTime(repair.body, secrets) {
			return repair.hint
		}
	}

	for _, secret := range secrets {
		withPrefix := "whsec_" + strings.Trim(secret, " \t\r\n\"'")
		if c.matchesAtAnyTime(body, []string{withPrefix}) {
			return "The secret has lost its whsec_, which is part of this header's key."
		}
	}
	return "Either the secret is not this webhook's, or the body or a signed header has changed."
}

func (c check) matchesAtAnyTime(body []byte, secrets []string) bool {
	err := c.verify(body, secrets)
	return err == nil || errors.Is(err, signature.ErrTimestamp)
}

// bodyRepair is a guess at the original body, made by undoing one common mistake in saving it.
type bodyRepair struct {
	body []byte
	hint string
}

func bodyRepairs(body []byte) []bodyRepair {
	// If either conversion fails, its result does not match the signature, and so gives no hint.
	asUTF8, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(body)))
	var compact bytes.Buffer
	_ = json.Compact(&compact, asUTF8)

	return []bodyRepair{
		{
			body: bytes.TrimRight(body, "\r\n"),
			hint: "A trailing newline was added to the body; without it the signature matches. " +
				"Save it with printf %s, not echo.",
		},
		{
			body: append(slices.Clone(body), '\n'),
			hint: "The body has lost its trailing newline; with it the signature matches.",
		},
		{
			body: bytes.TrimRight(asUTF8, "\r\n"),
			hint: "The body was saved with a byte order mark, or as UTF-16; as plain UTF-8 the signature matches.",
		},
		{
			body: compact.Bytes(),
			hint: "The body was reformatted; without the added whitespace the signature matches. " +
				"Verify the raw bytes, before parsing.",
		},
	}
}
