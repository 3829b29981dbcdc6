// Package seal encrypts secrets at rest with AES-256-GCM under the master key.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const (
	keySize = 32
	// formatVersion is the first byte of every sealed value, so that a later scheme can be told apart from this one.
	formatVersion = 1
	// digestPurpose derives the key of Digest.
	digestPurpose = "digest"
)

// ErrWrongKey means that a value was sealed under another key, or for another place.
var ErrWrongKey = errors.New("sealed under another master key")

// Key is a master key.
type Key struct {
	secret [keySize]byte
}

// NewKeyText returns a new master key, in the form that [ParseKey] reads.
func NewKeyText() string {
	var secret [keySize]byte
	rand.Read(secret[:])
	return base64.StdEncoding.EncodeToString(secret[:])
}

// toRawStandardBase64 lets a key be written in either base64 alphabet, with or without padding.
var toRawStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

// ParseKey reads a key of 32 bytes in base64. It ignores a byte order mark and spaces around the key.
func ParseKey(text string) (*Key, error) {
	const advice = "make one with: openssl rand -base64 32"
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))

	secret, err := base64.RawStdEncoding.DecodeString(toRawStandardBase64.Replace(text))
	if err != nil {
		return nil, fmt.Errorf("is not base64; %s", advice)
	}
	if len(secret) != keySize {
		return nil, fmt.Errorf("has %d bytes, not %d; %s", len(secret), keySize, advice)
	}
	return &Key{secret: [keySize]byte(secret)}, nil
}

// Seal encrypts a value for one place, such as a row's id. The result can be opened only for the same place, so
// someone who can write to the database cannot move a secret into a row of their own.
func (k *Key) Seal(plain []byte, place string) []byte {
	return k.cipherFor(place).Seal([]byte{formatVersion}, nil, plain, nil)
}

// Open decrypts a value that [Key.Seal] encrypted for the same place.
func (k *Key) Open(sealed []byte, place string) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != formatVersion {
		return nil, errors.New("sealed in an unknown format")
	}

	plain, err := k.cipherFor(place).Open(nil, nil, sealed[1:], nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

// Digest returns a keyed hash of a value. Without the master key, nobody can use the hash to test guesses.
func (k *Key) Digest(plain []byte) []byte {
	mac := hmac.New(sha256.New, k.derive(digestPurpose))
	mac.Write(plain)
	return mac.Sum(nil)
}

// cipherFor uses a separate key for each place. Random nonces are safe for only 2³² messages under one key, and
// idempotent publishes alone could exceed that number within weeks.
func (k *Key) cipherFor(place string) cipher.AEAD {
	block := must(aes.NewCipher(k.derive(place)))
	return must(cipher.NewGCMWithRandomNonce(block))
}

// derive returns the key for one purpose.
func (k *Key) derive(purpose string) []byte {
	return must(hkdf.Expand(sha256.New, k.secret[:], purpose, keySize))
}

// must is for calls that fail only if a key has the wrong size, which cannot happen here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
