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
	// format leads every sealed value, so that a later scheme can be told from this one.
	format = 1
)

// ErrWrongKey means that a value was sealed under another key or for another place.
var ErrWrongKey = errors.New("sealed under another master key")

// Key is a master key.
type Key struct {
	secret [keySize]byte
}

// NewKeyText returns a new master key in the form that ParseKey reads.
func NewKeyText() string {
	var secret [keySize]byte
	rand.Read(secret[:])
	return base64.StdEncoding.EncodeToString(secret[:])
}

// ParseKey reads 32 bytes in base64.
func ParseKey(text string) (*Key, error) {
	const advice = "make one with: openssl rand -base64 32"
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	secret, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
	if err != nil {
		return nil, fmt.Errorf("is not base64; %s", advice)
	}
	if len(secret) != keySize {
		return nil, fmt.Errorf("holds %d bytes, not %d; %s", len(secret), keySize, advice)
	}
	return &Key{secret: [keySize]byte(secret)}, nil
}

// Seal encrypts plain for one place, such as a row's id. It opens only there, so
// that someone who can write to the database cannot move a secret to a row of theirs.
func (k *Key) Seal(plain []byte, place string) []byte {
	return k.cipher(place).Seal([]byte{format}, nil, plain, nil)
}

// Open decrypts what Seal made for the same place.
func (k *Key) Open(sealed []byte, place string) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != format {
		return nil, errors.New("sealed in an unknown format")
	}
	plain, err := k.cipher(place).Open(nil, nil, sealed[1:], nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

// Digest returns a hash of plain that cannot be guessed at without the key.
func (k *Key) Digest(plain []byte) []byte {
	mac := hmac.New(sha256.New, must(hkdf.Expand(sha256.New, k.secret[:], "digest", keySize)))
	mac.Write(plain)
	return mac.Sum(nil)
}

// cipher derives a key for each place. Random nonces are safe for 2³² messages
// under one key, which idempotent publishes alone could pass within weeks.
func (k *Key) cipher(place string) cipher.AEAD {
	derived := must(hkdf.Expand(sha256.New, k.secret[:], place, keySize))
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(derived))))
}

// must is for calls that fail only on a key of the wrong size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
