package profile

import (
	"crypto/ed25519"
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

// A signature's "overlap" says which secrets sign its header while a rotation keeps more than one valid.
const (
	overlapAll    = "all"
	overlapOldest = "oldest"
	overlapNewest = "newest"
)

// usualSignatureBytes is enough room for most headers, and for most of the signed text around a body.
const usualSignatureBytes = 128

// signer builds one signature header. The header's value starts with the lead. The signatures follow, each written with
// the format template and joined by the separator.
type signer struct {
	spec SignatureSpec
	// header is the name of the header, with its prefix filled in.
	header string

	signedText template
	algorithm  func() hash.Hash
	key        keyDecoder
	encode     func(dst, signature []byte) []byte

	lead   template
	format template
	// ed25519Format is nil if the header takes only an HMAC.
	ed25519Format template
	separator     template
	overlap       string
}

// keyDecoder turns the text of a secret into the key of an HMAC.
type keyDecoder func(secret string) (key []byte, isUsable bool)

// These tables have the choices for a signature's "algorithm", "key" and "encoding".
var (
	algorithms = map[string]func() hash.Hash{
		"hmac-sha1":   sha1.New,
		"hmac-sha256": sha256.New,
		"hmac-sha512": sha512.New,
	}
	keyDecoders = map[string]keyDecoder{
		"text":   textKey,
		"base64": base64Key,
	}
	encodings = map[string]func(dst, signature []byte) []byte{
		"hex":       hex.AppendEncode,
		"hex-upper": appendUpperHex,
		"base64":    base64.StdEncoding.AppendEncode,
		"base64url": base64.RawURLEncoding.AppendEncode,
	}
)

func textKey(secret string) (key []byte, isUsable bool) {
	return []byte(secret), true
}

var toStandardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// base64Key reads base64 in either alphabet, with or without padding, after an optional whsec_.
func base64Key(secret string) (key []byte, isUsable bool) {
	text := strings.TrimPrefix(secret, "whsec_")
	text = strings.TrimRight(text, "=")
	text = toStandardAlphabet.Replace(text)

	key, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil || len(key) == 0 {
		return nil, false
	}
	return key, true
}

func appendUpperHex(dst, signature []byte) []byte {
	return append(dst, strings.ToUpper(hex.EncodeToString(signature))...)
}

// compileSigner compiles a spec whose defaults are already filled in. The caller sets the signer's header.
func compileSigner(spec SignatureSpec) (signer, error) {
	if spec.Header == nil {
		return signer{}, hook.Invalid("header", "is required")
	}
	if spec.SignedText == nil {
		return signer{}, hook.Invalid("signed_text", "is required")
	}

	s := signer{spec: spec, overlap: *spec.Overlap}
	if err := s.compileScheme(); err != nil {
		return signer{}, err
	}
	if err := s.compileLayout(); err != nil {
		return signer{}, err
	}
	return s, nil
}

// compileScheme compiles what is signed, and how.
func (s *signer) compileScheme() error {
	var err error
	s.signedText, err = compileTemplate("signed_text", *s.spec.SignedText, bodySlot)
	if err != nil {
		return err
	}
	s.algorithm, err = choose("algorithm", *s.spec.Algorithm, algorithms)
	if err != nil {
		return err
	}
	s.key, err = choose("key", *s.spec.Key, keyDecoders)
	if err != nil {
		return err
	}
	s.encode, err = choose("encoding", *s.spec.Encoding, encodings)
	return err
}

// compileLayout compiles how the signatures are written in the header.
func (s *signer) compileLayout() error {
	var err error
	s.lead, err = compileHeaderValue("lead", *s.spec.Lead, noSlot)
	if err != nil {
		return err
	}
	s.format, err = compileHeaderValue("format", *s.spec.Format, signatureSlot)
	if err != nil {
		return err
	}
	if s.spec.Ed25519Format != nil && *s.spec.Ed25519Format != "" {
		s.ed25519Format, err = compileHeaderValue("ed25519_format", *s.spec.Ed25519Format, signatureSlot)
		if err != nil {
			return err
		}
	}
	s.separator, err = compileHeaderValue("separator", *s.spec.Separator, noSlot)
	if err != nil {
		return err
	}

	if s.overlap == overlapAll && *s.spec.Separator == "" {
		return hook.Invalid("separator", `is required with overlap = "all"`)
	}
	return hook.CheckOneOf("overlap", s.overlap, overlapAll, overlapOldest, overlapNewest)
}

// choose returns choices[name]. If there is no such entry, the error names the given field and lists the valid names.
func choose[Choice any](field, name string, choices map[string]Choice) (Choice, error) {
	choice, exists := choices[name]
	if !exists {
		return choice, hook.CheckOneOf(field, name, slices.Sorted(maps.Keys(choices))...)
	}
	return choice, nil
}

// usesPerEventValue reports whether a signature uses a value that a batch does not have.
func usesPerEventValue(s signer) bool {
	return slices.Concat(s.signedText, s.lead, s.format).uses(perEventValues...)
}

func (s *signer) canUse(secret hook.Secret) bool {
	if secret.Signing() == hook.Ed25519 {
		return s.ed25519Format != nil
	}
	_, isUsable := s.key(secret.Text)
	return isUsable
}

// sign returns the header's value, or "" if it can use none of the secrets. The secrets are listed newest first.
func (s *signer) sign(delivery *Delivery, body hook.Body, secrets hook.Secrets) string {
	var value []byte
	for i := range secrets {
		secret := secrets[i]
		if s.overlap == overlapOldest {
			secret = secrets[len(secrets)-1-i]
		}
		signature, format := s.signWith(secret, delivery, body)
		if signature == nil {
			continue
		}

		if value == nil {
			value = s.lead.appendTo(make([]byte, 0, usualSignatureBytes), delivery, nil)
		} else {
			value = s.separator.appendTo(value, delivery, nil)
		}
		value = format.appendTo(value, delivery, s.encode(nil, signature))

		if s.overlap != overlapAll {
			break
		}
	}
	return string(value)
}

// signWith returns a signature and the format to write it in. The signature is nil if the secret cannot be used.
func (s *signer) signWith(secret hook.Secret, delivery *Delivery, body hook.Body) (signature []byte, format template) {
	if secret.Signing() == hook.Ed25519 {
		if s.ed25519Format == nil {
			return nil, nil
		}
		text := s.signedText.appendTo(nil, delivery, body.Bytes())
		return ed25519.Sign(secret.PrivateKey(), text), s.ed25519Format
	}

	key, isUsable := s.key(secret.Text)
	if !isUsable {
		return nil, nil
	}
	return s.computeHMAC(key, delivery, body), s.format
}

// computeHMAC hashes the signed text in pieces, so that the body is not copied for each signature.
func (s *signer) computeHMAC(key []byte, delivery *Delivery, body hook.Body) []byte {
	mac := hmac.New(s.algorithm, key)
	text := make([]byte, 0, usualSignatureBytes)
	for i := range s.signedText {
		part := &s.signedText[i]
		text = part.appendTo(text, delivery, nil)
		if !part.isSlot {
			continue
		}

		mac.Write(text)
		text = text[:0]
		for _, piece := range body {
			mac.Write(piece)
		}
	}
	mac.Write(text)
	return mac.Sum(text[:0])
}
