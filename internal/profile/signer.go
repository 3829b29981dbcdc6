package profile

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// signer makes one signature header.
type signer struct {
	header     string
	signedText template
	algorithm  func() hash.Hash
	key        func(secret string) (key []byte, usable bool)
	encode     func(dst, sum []byte) []byte
	lead       template
	format     template
	overlap    string
	separator  template
}

var (
	algorithms = map[string]func() hash.Hash{"hmac-sha1": sha1.New, "hmac-sha256": sha256.New, "hmac-sha512": sha512.New}

	keyForms = map[string]func(string) ([]byte, bool){
		"text":   func(secret string) ([]byte, bool) { return []byte(secret), true },
		"base64": decodeSecret,
	}

	encodings = map[string]func(dst, sum []byte) []byte{
		"hex":       hex.AppendEncode,
		"hex-upper": func(dst, sum []byte) []byte { return append(dst, strings.ToUpper(hex.EncodeToString(sum))...) },
		"base64":    base64.StdEncoding.AppendEncode,
		"base64url": base64.RawURLEncoding.AppendEncode,
	}

	toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")
)

// decodeSecret reads base64 in either alphabet, padded or not, after an optional whsec_.
func decodeSecret(secret string) ([]byte, bool) {
	text := toStandardAlphabet.Replace(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	key, err := base64.RawStdEncoding.DecodeString(text)
	return key, err == nil && len(key) > 0
}

func compileSigner(spec SignatureSpec) (s signer, err error) {
	if spec.Header == nil {
		return s, hook.Invalid("header", "is required")
	}
	if spec.SignedText == nil {
		return s, hook.Invalid("signed_text", "is required")
	}
	s.header, s.overlap = *spec.Header, *spec.Overlap
	if s.signedText, err = compileTemplate("signed_text", *spec.SignedText, "body"); err != nil {
		return s, err
	}
	if s.algorithm, err = choose("algorithm", *spec.Algorithm, algorithms); err != nil {
		return s, err
	}
	if s.key, err = choose("key", *spec.Key, keyForms); err != nil {
		return s, err
	}
	if s.encode, err = choose("encoding", *spec.Encoding, encodings); err != nil {
		return s, err
	}
	if s.lead, err = compileHeaderValue("lead", *spec.Lead, ""); err != nil {
		return s, err
	}
	if s.format, err = compileHeaderValue("format", *spec.Format, "signature"); err != nil {
		return s, err
	}
	if s.separator, err = compileHeaderValue("separator", *spec.Separator, ""); err != nil {
		return s, err
	}
	if s.overlap == "all" && *spec.Separator == "" {
		return s, hook.Invalid("separator", `is required with overlap = "all"`)
	}
	return s, hook.CheckOneOf("overlap", s.overlap, "all", "oldest", "newest")
}

func choose[Choice any](field, name string, choices map[string]Choice) (Choice, error) {
	return choices[name], hook.CheckOneOf(field, name, slices.Sorted(maps.Keys(choices))...)
}

// sign returns the header's value, or "" if no secret has the form that its key needs.
func (s *signer) sign(message *Message, body []byte, secrets hook.Secrets) string {
	keys := make([][]byte, 0, 1+hook.MaxPreviousSecrets)
	for _, secret := range secrets {
		if key, usable := s.key(secret.Text); usable {
			keys = append(keys, key)
		}
	}
	switch {
	case len(keys) == 0:
		return ""
	case s.overlap == "newest":
		keys = keys[:1]
	case s.overlap == "oldest":
		keys = keys[len(keys)-1:]
	}

	value := s.lead.appendTo(make([]byte, 0, 128), message, nil)
	for i, key := range keys {
		if i > 0 {
			value = s.separator.appendTo(value, message, nil)
		}
		value = s.format.appendTo(value, message, s.encode(nil, s.sum(key, message, body)))
	}
	return string(value)
}

// sum feeds the signed text in pieces, so that the body is not copied for each signature.
func (s *signer) sum(key []byte, message *Message, body []byte) []byte {
	mac := hmac.New(s.algorithm, key)
	text := make([]byte, 0, 128)
	for i, part := range s.signedText {
		text = s.signedText[i:i+1].appendTo(text, message, nil)
		if part.special {
			mac.Write(text)
			mac.Write(body)
			text = text[:0]
		}
	}
	mac.Write(text)
	return mac.Sum(text[:0])
}
