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

	"crypto/ed25519"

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
	// ed25519Format is nil if the header takes only an HMAC.
	ed25519Format template
	overlap       string
	separator     template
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
	if format := spec.Ed25519Format; format != nil && *format != "" {
		if s.ed25519Format, err = compileHeaderValue("ed25519_format", *format, "signature"); err != nil {
			return s, err
		}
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

func (s *signer) canUse(secret hook.Secret) bool {
	if secret.Signing() == hook.Ed25519 {
		return s.ed25519Format != nil
	}
	_, usable := s.key(secret.Text)
	return usable
}

// sign returns the header's value, or "" if no secret has the form that it needs.
func (s *signer) sign(delivery *Delivery, body hook.Body, secrets hook.Secrets) string {
	var value []byte
	for i := range secrets {
		secret := secrets[i]
		if s.overlap == "oldest" {
			secret = secrets[len(secrets)-1-i]
		}
		format, sum := s.signWith(secret, delivery, body)
		if sum == nil {
			continue
		}
		if value == nil {
			value = s.lead.appendTo(make([]byte, 0, 128), delivery, nil)
		} else {
			value = s.separator.appendTo(value, delivery, nil)
		}
		if value = format.appendTo(value, delivery, s.encode(nil, sum)); s.overlap != "all" {
			break
		}
	}
	return string(value)
}

func (s *signer) signWith(secret hook.Secret, delivery *Delivery, body hook.Body) (format template, sum []byte) {
	if secret.Signing() == hook.HMAC {
		if key, usable := s.key(secret.Text); usable {
			return s.format, s.sum(key, delivery, body)
		}
	} else if s.ed25519Format != nil {
		return s.ed25519Format, ed25519.Sign(secret.PrivateKey(), s.signedText.appendTo(nil, delivery, body.Bytes()))
	}
	return nil, nil
}

// sum feeds the signed text in pieces, so that the body is not copied for each signature.
func (s *signer) sum(key []byte, delivery *Delivery, body hook.Body) []byte {
	mac := hmac.New(s.algorithm, key)
	text := make([]byte, 0, 128)
	for i, part := range s.signedText {
		text = s.signedText[i:i+1].appendTo(text, delivery, nil)
		if part.special {
			mac.Write(text)
			for _, part := range body {
				mac.Write(part)
			}
			text = text[:0]
		}
	}
	mac.Write(text)
	return mac.Sum(text[:0])
}
