package seal

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"strconv"
	"sync/atomic"
	"time"
)

// Data that a [DataKey] has sealed has this form:
//
//	mark (1 byte) | day (2 bytes) | random nonce (12 bytes) | AES-256-GCM ciphertext | tag (16 bytes)
//
// One GCM key is safe for only 2³² random nonces, which a busy org could reach in months. So each day has its own key,
// derived from the data key. One org would have to store 50,000 values a second, all day, to reach that limit.
const (
	// dataMark differs from the first byte of JSON, of compressed data, and of what a master key has sealed.
	dataMark   = 2
	headerSize = 3
	// Overhead is how many bytes sealing adds.
	Overhead = headerSize + 12 + 16
)

// ErrDamaged means that sealed data has been changed, has been moved from another place, or has another key.
var ErrDamaged = errors.New("the stored data cannot be decrypted")

// DataKey encrypts the data of one org. It is safe for concurrent use.
type DataKey struct {
	root Key
	// recent has the ciphers of the last days that were used, by the day's lowest bit.
	recent [2]atomic.Pointer[dayCipher]
}

type dayCipher struct {
	day uint16
	cipher.AEAD
}

// NewDataKey returns a random key.
func NewDataKey() *DataKey {
	key := new(DataKey)
	rand.Read(key.root.secret[:])
	return key
}

// Wrap encrypts a data key, so that it can be stored. The place must be given again to [Key.Unwrap].
func (k *Key) Wrap(key *DataKey, place string) []byte { return k.Seal(key.root.secret[:], place) }

// Unwrap undoes [Key.Wrap].
func (k *Key) Unwrap(wrapped []byte, place string) (*DataKey, error) {
	secret, err := k.Open(wrapped, place)
	if err != nil || len(secret) != keySize {
		return nil, ErrDamaged
	}
	return &DataKey{root: Key{secret: [keySize]byte(secret)}}, nil
}

// ID returns a positive number that tells the key from others, and reveals nothing about it.
func (k *Key) ID() int64 { return int64(binary.BigEndian.Uint64(k.derive("id"))>>1 | 1) }

// IsSealed reports whether stored bytes start like the result of [DataKey.Seal].
func IsSealed(stored []byte) bool { return len(stored) >= Overhead && stored[0] == dataMark }

// Seal encrypts data, and binds it to a place, such as a row. It opens only when the same place is given.
func (k *DataKey) Seal(plain, place []byte) []byte {
	const secondsInDay = 24 * 60 * 60
	day := uint16(time.Now().Unix() / secondsInDay)

	sealed := append(make([]byte, 0, len(plain)+Overhead), dataMark)
	sealed = binary.BigEndian.AppendUint16(sealed, day)
	return k.cipherOf(day).Seal(sealed, nil, plain, place)
}

// Open undoes [DataKey.Seal]. Its only error is [ErrDamaged].
func (k *DataKey) Open(sealed, place []byte) ([]byte, error) {
	if !IsSealed(sealed) {
		return nil, ErrDamaged
	}
	day := binary.BigEndian.Uint16(sealed[1:])
	plain, err := k.cipherOf(day).Open(nil, nil, sealed[headerSize:], place)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

// Digest returns a hash that only a holder of the key can compute.
func (k *DataKey) Digest(plain []byte) []byte { return k.root.Digest(plain) }

func (k *DataKey) cipherOf(day uint16) cipher.AEAD {
	slot := &k.recent[day%2]
	if cached := slot.Load(); cached != nil && cached.day == day {
		return cached.AEAD
	}
	made := &dayCipher{day: day, AEAD: k.root.cipherFor("day " + strconv.Itoa(int(day)))}
	slot.Store(made)
	return made.AEAD
}
